from overnight.agent.tools.bash import BASH
from overnight.agent.tools.write import WRITE


async def test_a_new_file_gets_its_folders_and_exactly_its_content(use, sandbox):
    assert (await use(WRITE, path="a/b/c.txt", content="é\r\n\0x")).text == "Created a/b/c.txt (2 lines)."
    assert await sandbox.read_file("a/b/c.txt", limit=99) == "é\r\n\0x".encode()


async def test_overwriting_keeps_the_encoding_until_the_content_outgrows_it(use, sandbox):
    await sandbox.write_file("file", b"caf\xe9\r\n")
    assert (await use(WRITE, path="file", content="thé\n")).text == "Overwrote file (1 line)."
    assert await sandbox.read_file("file", limit=99) == b"th\xe9\r\n"
    assert "was Latin-1 and is now UTF-8" in (await use(WRITE, path="file", content="✓\n")).text


async def test_a_binary_file_can_be_replaced(use, sandbox):
    await sandbox.write_file("file", bytes(100))
    await use(WRITE, path="file", content="")
    assert await sandbox.read_file("file", limit=99) == b""


async def test_broken_syntax_is_saved_and_reported(use, sandbox):
    output = await use(WRITE, path="a.json", content='{\n"a": }\n')
    assert not output.is_error
    assert "syntax error at line 2" in output.text
    assert await sandbox.read_file("a.json", limit=99) == b'{\n"a": }\n'


async def test_a_resumed_write_is_not_made_again(use):
    await use(WRITE, key="same", path="file", content="first\n")
    await use(BASH, command="echo later >> file")
    assert not (await use(WRITE, key="same", resumed=True, path="file", content="first\n")).is_error
    assert (await use(BASH, command="cat file")).text == "first\nlater"


async def test_a_path_that_cannot_be_a_file_is_refused(use):
    await use(BASH, command="mkdir folder; touch file")
    for path in ("folder", "other/", "file/below", "/usr/file"):
        assert (await use(WRITE, path=path, content="x")).is_error, path


async def test_a_path_within_the_limit_that_linux_refuses_is_explained(use):
    for path in ("a" * 256, "é/" * 2047 + "é"):
        output = await use(WRITE, path=path, content="x")
        assert (output.is_error, "too long" in output.text) == (True, True)
