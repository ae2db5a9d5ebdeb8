import re

import pytest

from overnight.agent.tools.bash import BASH
from overnight.agent.tools.read import READ


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"a\n\nb", "1\ta\n2\t\n3\tb"),
        ("a\fb\u2028c\nd\n".encode(), "1\ta\fb\u2028c\n2\td"),
        (b"", "[The file is empty.]"),
        (b"caf\xe9\n", "1\tcafé\n[Encoding: Latin-1; edit and write keep it.]"),
        (
            "\ufeffé\r\n".encode("utf-16-le"),
            "1\té\n[Encoding: UTF-16-LE with a BOM; edit and write keep it.]\n"
            "[Lines end in CRLF; edit and write keep that.]",
        ),
    ],
)
async def test_a_file_is_shown_with_gits_line_numbers(use, sandbox, data, text):
    await sandbox.write_file("file", data)
    output = await use(READ, path="file")
    assert (output.text, output.is_error) == (text, False)


async def test_following_the_pages_shows_every_line_once(use):
    await use(BASH, command="seq 1000 > numbers")
    seen, offset = [], 1
    while offset:
        text = (await use(READ, path="/workspace/numbers", offset=offset, output_limit=1_500)).text
        seen += re.findall(r"^(\d+)\t\1$", text, re.MULTILINE)
        offset = (found := re.search(r"Continue with offset (\d+)", text)) and int(found[1])
    assert seen == [str(number) for number in range(1, 1001)]


async def test_offset_and_limit_choose_the_lines(use):
    await use(BASH, command="seq 9 > ~/numbers")
    page = await use(READ, path="~/numbers", offset=4, limit=2)
    assert page.text == "4\t4\n5\t5\n[Lines 4-5 of 9. Continue with offset 6.]"
    assert "only 9 lines" in (await use(READ, path="~/numbers", offset=10)).text


async def test_the_advice_on_a_long_line_shows_more_of_it(use, sandbox):
    await sandbox.write_file("-it's long.js", b"short\n" + b"a" * 2_000 + b"NEXT" + b"b" * 99_996)
    text = (await use(READ, path="-it's long.js")).text
    assert "a[… 100,000 more characters]" in text
    assert (await use(BASH, command=re.search(r"with bash: (.*)\]", text)[1])).text.startswith("NEXT")


async def test_a_folder_is_listed(use):
    await use(BASH, command="mkdir -p -- '-a $b/sub'; touch -- '-a $b/.hidden'")
    assert (await use(READ, path="-a $b")).text == "[-a $b is a folder.]\n.hidden\nsub/"
    assert (await use(READ, path="-a $b/sub")).text.endswith("[It is empty.]")


async def test_a_missing_file_suggests_near_paths(use):
    await use(BASH, command="git init -q; mkdir src; touch src/parser.py src/other.py")
    output = await use(READ, path="lib/parsers.py")
    assert output.is_error
    assert "Did you mean src/parser.py?" in output.text


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("true", "does not exist. Read its folder"),
        ("head -c 100 /dev/zero > file", "binary"),
        ("truncate -s 17M file", "over 16 MiB"),
        ("mkfifo file", "not a regular file"),
        ("ln -s file file", "ls -ld"),
    ],
)
async def test_what_cannot_be_read_says_what_to_try(use, command, advice):
    await use(BASH, command=command)
    output = await use(READ, path="file")
    assert output.is_error
    assert advice in output.text


@pytest.mark.parametrize("path", ["", "a\0b", pytest.param("a/" * 2048 + "b", id="too long")])
async def test_an_impossible_path_is_refused(use, path):
    assert "such as src/app.py" in (await use(READ, path=path)).text
