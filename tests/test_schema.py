"""The Core tables against the database that the migrations make."""

import pytest

from stmstore.interests.tagger import TAGS_PER_POST
from stmstore.models.batch import TOPICS_PER_POST
from stmstore.storage import schema

from helpers import column


@pytest.mark.parametrize(("kind", "declared"), [("table", schema.tables), ("view", schema.views)])
def test_the_declared_columns_are_the_migrated_ones(store, kind, declared):
    names = set(column(store, "SELECT name FROM sqlite_master WHERE type = ?", kind))
    names -= {"alembic_version", "sqlite_sequence", "sqlite_stat1", "sqlite_stat4"}
    migrated = {name: store.sql(f"SELECT * FROM {name} LIMIT 0").columns for name in names}
    assert {name: list(columns) for name, columns in migrated.items()} == {
        table.name: [each.name for each in table.columns] for table in declared.tables.values()
    }


def test_the_schema_has_room_for_what_the_models_give():
    assert len(schema.RANKS) == TOPICS_PER_POST == TAGS_PER_POST


def test_tags_at_a_given_day_agree_with_the_view(filled):
    today = filled.status().today
    for user in column(filled, "SELECT DISTINCT user_id FROM user_tags LIMIT 10"):
        viewed = filled.sql(
            "SELECT tag, weight FROM user_tags WHERE user_id = ? AND rank <= 5 ORDER BY rank",
            [user],
        )
        assert dict(filled.user_tags(user, at=today, limit=5)) == pytest.approx(dict(viewed))
