"""A small window that stays responsive while it ingests a file, or else synthetic posts.

python examples/desktop.py STORE [FILE] [--close-when-done]
"""

import sys
import tkinter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from tkinter import ttk

from stmstore import Store, read_posts, synthetic


def main(path, file=None, close_when_done=False):
    window = tkinter.Tk()
    window.title("Topics")
    summary, bar, topics = (
        ttk.Label(window),
        ttk.Progressbar(window),
        tkinter.Listbox(window, width=70, height=20),
    )
    for widget in (summary, bar, topics):
        widget.pack(fill="x", padx=10, pady=5)
    closing, frames = False, 0

    def feed():
        posts = read_posts(file) if file else synthetic.stream()
        while not closing and (part := list(islice(posts, 5000))):
            store.submit(part)

    def refresh():
        """Only quick reads happen on the window's thread."""
        nonlocal frames
        fed, status = feeding.done(), store.status()
        frames += 1
        problem = fed and feeding.exception()
        summary["text"] = (
            str(problem) if problem else f"{status.posts:,} posts, {status.pending:,} to label"
        )
        bar.configure(maximum=max(status.posts, 1), value=status.posts - status.pending)
        topics.delete(0, "end")
        topics.insert(
            0, *(f"{topic.size:>7,}  {' '.join(topic.words[:8])}" for topic in store.topics())
        )
        if close_when_done and fed and not status.pending:
            print(f"{topics.size()} topics shown; the window was redrawn {frames} times")
            window.destroy()
        else:
            window.after(100, refresh)

    with Store.open(path) as store, store.follow(every=0.2), ThreadPoolExecutor(1) as background:
        feeding = background.submit(feed)
        window.after(0, refresh)
        window.mainloop()
        closing = True


if __name__ == "__main__":
    main(
        *(word for word in sys.argv[1:] if word != "--close-when-done"),
        close_when_done="--close-when-done" in sys.argv,
    )
