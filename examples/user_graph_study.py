"""Who shapes whose topics: the user graph model on synthetic posts."""

import tempfile

from stmstore import Post, Store, synthetic

with tempfile.TemporaryDirectory() as folder, Store.open(folder, model="ugtm", topics=8) as store:
    store.ingest(synthetic.stream(4000, events=False))

    # A newcomer says next to nothing, but follows three users who write about football.
    store.add_links([("newcomer", user) for user in ("用户02", "用户10", "用户18")])
    store.ingest([Post("周末愉快", user="newcomer", time="2024-06-28")])

    print("Who shapes 用户01's topics:")
    for user, share in store.influences("用户01")[:4]:
        print(f"  {user}  {share:.2f}")

    print("The ties of 用户01:")
    ties = (
        "SELECT relation, count(*), round(sum(weight), "
        "1) FROM user_links WHERE user_id = ? GROUP BY relation"
    )
    for relation, users, weight in store.sql(ties, ["用户01"]):
        print(f"  {relation}: {users} users, weight {weight}")

    print("The newcomer's likely interests:")
    likely = (
        "SELECT name, share FROM user_topics JOIN topics USING (topic_id) WHERE user_id = "
        "? ORDER BY share DESC"
    )
    for name, share in store.sql(likely, ["newcomer"])[:3]:
        print(f"  {name}  {share:.2f}")
