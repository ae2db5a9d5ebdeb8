"""Write the migration that brings the database in line with the tables: new_migration.py "Add a column"."""

import sys
import tempfile
from pathlib import Path

from alembic import command
from alembic.script import ScriptDirectory

from overnight.store.database import Database
from overnight.store.migrating import migration_config

with tempfile.TemporaryDirectory() as folder:
    database = Database(Path(folder, "scratch.db"))
    database.migrate()
    with database.engine.begin() as connection:
        config = migration_config(connection)
        number = int(ScriptDirectory.from_config(config).get_current_head() or 0) + 1
        command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{number:04}")
