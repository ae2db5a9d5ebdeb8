"""One release's folder: how a home is written into it, and made again from it."""

import base64
import gzip
import json
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from alembic import command
from sqlalchemy import MetaData

from overnight.store.database import Database
from overnight.store.keyring import KEY_FILE
from overnight.store.migrating import migration_config
from tests.fixtures.repos import git

RELEASES = Path(__file__).with_name("releases")
PLACE = "/recorded"
"""Stands for the folder that holds `home` and `repo`."""
# A recorded home must not age: nothing in it is cleared away or comes due.
TIMELESS = {"OVERNIGHT_RETENTION_DAYS": "100000", "OVERNIGHT_LEARN_HOURS": "10000"}


@dataclass(frozen=True)
class Release:
    folder: Path

    def read(self, name, place=PLACE):
        data = (self.folder / name).read_bytes()
        text = (gzip.decompress(data) if name.endswith(".gz") else data).decode().replace(PLACE, str(place))
        return json.loads(text) if ".json" in name else text

    def write(self, name, content, place=PLACE):
        text = content if isinstance(content, str) else _lines(content)
        data = text.replace(str(place), PLACE).encode()
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(gzip.compress(data, mtime=0) if name.endswith(".gz") else data)

    def keep_home(self, place):
        with closing(sqlite3.connect(place / "home" / "overnight.db")) as records:
            self.write("records.sql.gz", "\n".join(records.iterdump()), place)
        paths = [place / "home" / KEY_FILE, *sorted((place / "home" / "blobs").rglob("*"))]
        files = {str(path.relative_to(place)): path.read_bytes() for path in paths if path.is_file()}
        self.write("files.json", {name: base64.b64encode(data).decode() for name, data in files.items()})
        self.write("repository.txt", git(place / "repo", "fast-export", "--branches") + "\n")

    def make_home(self, place):
        """As the release left it, without its caches, its sandboxes and Temporal's file."""
        for name, data in self.read("files.json").items():
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).write_bytes(base64.b64decode(data))
        with closing(sqlite3.connect(place / "home" / "overnight.db")) as records:
            records.executescript(self.read("records.sql.gz", place))
        git(place, "init", "-q", "-b", "main", "repo")
        stream = self.read("repository.txt").encode()
        subprocess.run(["git", "-C", place / "repo", "fast-import", "--quiet"], input=stream, check=True)
        git(place / "repo", "reset", "-q", "--hard")


def releases():
    return [Release(folder) for folder in sorted(RELEASES.iterdir()) if folder.is_dir()]


def move_to_postgresql(file, url):
    """The rows go into the tables of their own revision, so that the later migrations meet them."""
    with closing(sqlite3.connect(file)) as source, closing(Database(url)) as target, target.engine.begin() as into:
        command.upgrade(migration_config(into), source.execute("SELECT version_num FROM alembic_version").fetchone()[0])
        into.exec_driver_sql("SET LOCAL TIME ZONE 'UTC'")
        tables = MetaData()
        tables.reflect(into, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            columns = ", ".join(f'"{column.name}"' for column in table.columns)
            with into.connection.cursor().copy(f'COPY "{table.name}" ({columns}) FROM STDIN') as copy:
                for row in source.execute(f'SELECT {columns} FROM "{table.name}"'):
                    copy.write_row(row)
    file.unlink()


def _lines(mapping):
    """JSON with a line for each entry, which is small and still shows in a diff."""
    entries = (f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in mapping.items())
    return "{\n" + ",\n".join(entries) + "\n}\n"
