"""Whose results of set-up may stand in for whose."""

from dataclasses import replace
from datetime import timedelta

import pytest

from overnight.sandbox.types import quietly
from overnight.store.database import Database
from overnight.workspace.environment import SetupError
from overnight.workspace.setup_cache import SetupCache


async def test_what_a_tasks_own_commands_made_never_stands_in_for_other_runs(calculator, make_environment, tmp_path):
    environment, database = await make_environment(calculator), Database(tmp_path / "records.db")
    database.migrate()

    async def prepare(command, *, apart):
        own = replace(environment, recipe=environment.recipe.model_copy(update={"setup": (command,)}))
        await SetupCache(database, own, str(calculator), timedelta(hours=1), apart).prepare(quietly)

    await prepare("touch planted", apart=True)

    with pytest.raises(SetupError):
        await prepare("false", apart=False)
    database.close()
