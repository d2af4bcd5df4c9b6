"""What a store's public views hold, in a form that two stores can be compared by."""

VIEWS = (
    "posts post_topics topics topic_words topic_days topic_changes user_tag_history user_tags "
    "user_topics user_links user_influences events event_posts watch_posts alerts"
).split()


def dump(store):
    return {view: sorted(store.sql(f"SELECT * FROM {view}"), key=repr) for view in VIEWS}
