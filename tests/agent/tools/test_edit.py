from overnight.agent.tools.bash import BASH
from overnight.agent.tools.edit import EDIT


async def test_an_edit_through_a_link_is_a_one_line_diff(use, sandbox):
    await sandbox.write_file("run.sh", b"\xef\xbb\xbfa=1\r\nb=2\r\nc=3")
    await use(BASH, command="chmod 755 run.sh; ln -s run.sh link; git init -q; git add -A")
    assert not (await use(EDIT, path="link", old="a=1\nb=2", new="a=1\nb=20")).is_error
    assert (await use(BASH, command="git diff --numstat --summary")).text == "1\t1\trun.sh"
    assert await sandbox.read_file("run.sh", limit=99) == b"\xef\xbb\xbfa=1\r\nb=20\r\nc=3"


async def test_the_result_shows_the_change_and_what_was_relaxed(use):
    await use(BASH, command="seq 20 > file")
    assert (await use(EDIT, path="file", old="  10\n", new="  ten\n")).text == (
        "Edited file. `old` matched when ignoring indentation; `new` was fitted to the file.\n"
        "7\t7\n8\t8\n9\t9\n10\tten\n11\t11\n12\t12\n13\t13"
    )


async def test_an_ambiguous_edit_changes_nothing_unless_all_is_set(use, sandbox):
    await sandbox.write_file("file", b"x\nx\n")
    refused = await use(EDIT, path="file", old="x", new="y")
    assert refused.is_error
    assert refused.text.startswith("file was not changed. `old` matches 2 places")
    assert "in 2 places" in (await use(EDIT, path="file", old="x", new="y", all=True)).text
    assert await sandbox.read_file("file", limit=99) == b"y\ny\n"


async def test_only_the_edit_that_breaks_the_syntax_is_blamed(use, sandbox):
    await sandbox.write_file("a.py", b"a = 1\nb = 2\n")
    assert "syntax error at line 2: '(' was never closed" in (await use(EDIT, path="a.py", old="2", new="(2")).text
    assert "syntax" not in (await use(EDIT, path="a.py", old="1", new="3")).text
    assert await sandbox.read_file("a.py", limit=99) == b"a = 3\nb = (2\n"


async def test_a_resumed_edit_is_applied_exactly_once(use, sandbox):
    await sandbox.write_file("file", b"a\n")
    for _ in range(2):
        assert not (await use(EDIT, key="same", resumed=True, path="file", old="a\n", new="b\n")).is_error
    assert await sandbox.read_file("file", limit=99) == b"b\n"


async def test_a_large_change_is_reported_within_the_limit(use, sandbox):
    await sandbox.write_file("file", b"a\n")
    output = await use(EDIT, path="file", old="a", new=("b" * 900 + "\n") * 900, output_limit=1_000)
    assert output.text.startswith("Edited file.")


async def test_a_missing_file_points_to_write(use):
    assert "use write" in (await use(EDIT, path="file", old="", new="x")).text
