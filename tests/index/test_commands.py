import os
import pty
import subprocess

import pytest

from tests.fixtures.stack import processes_of
from tests.index.conftest import SHOP


def test_index_and_search_need_no_server(fresh, make_repo, embeddings):
    repo, cli = make_repo(SHOP), fresh.with_env(embeddings.environ())
    done = cli.json("index", "--repo", repo)
    found = cli.json("search", "-", "--repo", repo, "--limit", 1, input="\ufeffhalt the car\r\n")
    shown = fresh("search", "Ledger", cwd=repo)

    assert (done["files"], done["chunksEmbedded"], done["embedder"]) == (3, 3, "openai-compatible:embedder")
    assert found == {"results": [{"path": "shop/garage.py", "startLine": 1, "endLine": 3, "score": 1}], "notes": []}
    assert shown.stdout.startswith("shop/billing.py:1-3\n1  class Ledger:\n2      def send")
    assert "Searched by words only" in shown.stderr
    assert not processes_of(fresh.home)


def test_a_terminal_gets_a_progress_bar(fresh, make_repo, tmp_path):
    cli = fresh.with_env(TERM="xterm")
    ours, theirs = pty.openpty()
    process = cli.start("index", "--repo", make_repo(SHOP), stderr=theirs, stdout=subprocess.DEVNULL)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        shown = b""
        while b"words only" not in shown:
            shown += terminal.read(4096)
        assert process.wait() == 0

    assert b"Reading files" in shown
    assert b"3/3" in shown


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("search", " "), "The query is empty"),
        (("search", "x" * 100_001), "the limit is 100,000"),
        (("search", "x", "--limit", "0"), "from 1 to 200"),
        (("search", "x", "--repo", "absent"), "There is no folder"),
        (("index", "--repo", "https://example.com/a/b"), "Clone it"),
        (("index", "--repo", ".."), "is not a git repository"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_told_its_cause(fresh, make_repo, words, said):
    assert said in fresh.json(*words, status=2, cwd=make_repo({"a": ""}))["error"]["message"]
