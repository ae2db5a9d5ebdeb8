"""Each case has a rival that wins on words alone."""

import pytest

from overnight.index import trees
from overnight.index.encoders.choice import Encoders
from overnight.index.searching import Index
from tests.fixtures.repos import commit, git

PADDING = "".join(f"def other{number}():\n" + "    step()\n" * 20 for number in range(3))
FILES = {
    "app/pool.py": f"{PADDING}class ConnectionPool:\n    def acquire(self):\n        return self.free.pop()\n",
    "app/client.py": f"{PADDING}from app.pool import ConnectionPool\nA = ConnectionPool().acquire(ConnectionPool)\n",
    "app/lock.py": "def acquire():\n    acquire()\n",
    "app/auth.py": "def check(password):\n    return compare(password)\n",
    "app/views.py": "def page():\n    return password, password\n",
    "app/retry.py": "def schedule(delay):\n    return backoff(delay)\n",
    "tests/test_retry.py": "def test_schedule():\n    assert backoff(delay) and backoff(delay + delay)\n",
    "docs/retry.md": "# Backoff\n\nThe backoff delay doubles. Backoff, delay.\n",
    "app/v1/codec.py": "def encode(frame):\n    return pack(frame, frame)\n",
    "app/v2/codec.py": "def encode(frame):\n    return pack(frame, header, trailer, checksum)\n",
    "app/jobs/runner.py": f"{PADDING}def go():\n    return 1 / 0\n{PADDING}",
    "app/errors.py": "# ZeroDivisionError: division by zero, in a traceback of the most recent call\n",
    "app/utils.py": "def helper():\n    pass\n",
    "deploy/limits.yaml": "quota_burst_ceiling: 5\n",
    "app/io/disk.py": f"{PADDING}def save():\n    raise Full('No room is left '\n        'for the upload!')\n",
    "app/upload.py": "def upload(room):\n    return room.left\n",
    "app/a.py": "run(setup, login)\n",
    "app/b.py": "log(set(first, second, third))\n",
    "app/quota.py": "def quota(burst):\n    return ceiling(burst)\n",
}
TRACEBACK = """It crashes
Traceback (most recent call last):
  File "C:\\work\\app\\jobs\\runner.py", line 65, in <module>
  File "/usr/lib/python3/site-packages/other/utils.py", line 2, in <module>
ZeroDivisionError: division by zero"""


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    repo = tmp_path_factory.mktemp("repo")
    git(repo, "init", "-q")
    head, folder = commit(repo, FILES), tmp_path_factory.mktemp("index")

    async def search(query, **options):
        found = await Index(folder).search(await trees.of_commit(repo, head), query, Encoders(), **options)
        return found.hits[0] if found.hits else None

    return search


@pytest.mark.parametrize(
    ("query", "path", "line"),
    [
        ("ConnectionPool", "app/pool.py", 64),
        ("ConnectionPool.acquire", "app/pool.py", 65),
        ("where is the connection pool", "app/pool.py", 64),
        ("password authentication", "app/auth.py", 1),
        ("backoff delay", "app/retry.py", 1),
        ("encode a frame", "app/v2/codec.py", 1),
        (TRACEBACK, "app/jobs/runner.py", 65),
        ("app.jobs.runner raises ZeroDivisionError", "app/jobs/runner.py", None),
    ],
)
async def test_what_code_means_outweighs_the_count_of_words(first, query, path, line):
    hit = await first(query)

    assert hit.path == path
    assert not line or hit.start_line <= line <= hit.end_line
    assert (await first(query, stages=["words"])).path != path


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ("test of the backoff delay", "tests/test_retry.py"),
        ("documentation of the backoff delay", "docs/retry.md"),
        ("encode a frame in v1", "app/v1/codec.py"),
        ("quota_burst_ceiling", "deploy/limits.yaml"),
        ("no room is left for the upload", "app/io/disk.py"),
        ("upload: room left", "app/upload.py"),
        ("utils.py", "app/utils.py"),
        ("set-up", "app/a.py"),
        ("log-in", "app/a.py"),
    ],
)
async def test_asking_for_a_kind_of_file_or_for_exact_words_finds_them(first, query, path):
    assert (await first(query)).path == path


async def test_a_search_can_be_kept_to_a_folder(first):
    assert (await first("backoff", under="./docs/")).path == "docs/retry.md"
    assert await first("backoff", under="doc") is None


@pytest.mark.parametrize("query", ["?!", "\0", "\udcff", "<!-- -->", "a." * 40_000, "/" * 99_000, "x" * 99_000, "the"])
async def test_any_text_is_a_query(first, query):
    hit = await first(query)

    assert hit is None or hit.path in FILES
