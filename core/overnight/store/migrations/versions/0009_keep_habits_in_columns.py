"""Keep an episode's habits in columns, and add them up from an index."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_HABITS = ("asked", "empty", "broken", "flagged", "unproven")
_INDEX = "ix_episode_repository_created_at"


def upgrade() -> None:
    op.drop_index(_INDEX, "episode")
    for name in _HABITS:
        op.add_column("episode", sa.Column(name, sa.Float(), nullable=True))
    episode = sa.table("episode", sa.column("conduct", sa.JSON()), *map(sa.column, _HABITS))
    op.execute(episode.update().values({name: episode.c.conduct[name].as_float() for name in _HABITS}))
    op.drop_column("episode", "conduct")
    summed = ["trade", "model", "version", "adapter", "reward", *_HABITS]
    op.create_index(_INDEX, "episode", ["repository", "created_at"], postgresql_include=summed)
