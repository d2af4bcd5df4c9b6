"""A FastAPI service that accepts posts and serves tags.

    STORE=weibo uvicorn --app-dir examples service:app --workers 4

The worker that gets the store's lock writes. The others read it, and hand posts to the writer.
"""

import os
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, HTTPException

from stmstore import BacklogFullError, Inbox, Store, StoreError, StoreLockedError


@asynccontextmanager
async def lifespan(app: FastAPI):
    path = os.environ.get("STORE", "weibo")
    try:
        store = app.state.intake = Store.open(path)
        store.follow(every=0.2)
    except StoreLockedError:
        store, app.state.intake = Store.open(path, readonly=True), Inbox(path)
    with store:
        app.state.store = store
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/posts", status_code=202)
def accept(posts: list[dict[str, Any]]):
    try:
        report = app.state.intake.submit(posts)
    except BacklogFullError as error:
        raise HTTPException(503, str(error)) from None
    return {
        "accepted": report.accepted,
        "rejected": [str(rejection) for rejection in report.rejections],
    }


@app.get("/users/{user}/tags")
def tags(user: str, at: str | None = None):
    try:
        return app.state.store.user_tags(user, at=at).to_dicts()
    except StoreError as error:
        raise HTTPException(400, str(error)) from None
