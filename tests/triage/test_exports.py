"""Exported issues, and the command that reads them."""

import json

import pytest

from overnight.errors import InputError
from overnight.triage import exports
from tests.fakes.model import turn
from tests.fixtures.triage import verdict

ROWS = [
    {"id": 7, "title": "Crash, again", "body": 'It says "no"\ntwice', "created": "2024-03-14T10:00:00Z"},
    {"id": 9, "title": "Café", "body": None, "created": "2024-02-01T10:00:00Z"},
]
LINES = "\n".join(map(json.dumps, ROWS))
BODY = '"It says ""no""\ntwice"'
TIMES = [row["created"] for row in ROWS]
REST = [
    {
        "id": 900 - row["id"],
        "number": row["id"],
        "title": row["title"],
        "body": row["body"],
        "created_at": row["created"],
    }
    for row in ROWS
]
JIRA = [
    {"id": "1", "key": row["id"], "fields": {"summary": row["title"], "created": row["created"]}}
    | {"description": {"content": [{"content": [{"text": row["body"]}]}]}}
    for row in ROWS
]


def table(first, second):
    return f'id,title,body,created\n7,"Crash, again",{BODY},{first}\n9,Café,,{second}\n'.encode()


@pytest.mark.parametrize(
    "data",
    [
        LINES.encode("utf-16"),
        f"```jsonl\r\n{LINES}\r\n\r\n```\r\n".encode("utf-8-sig"),
        json.dumps(ROWS, indent=2).encode(),
        (json.dumps(REST[:1]) + json.dumps([REST[1], REST[0] | {"number": 8, "pull_request": {"url": ""}}])).encode(),
        json.dumps({"total": 2, "issues": JIRA}).encode(),
        f"sep=;\nExport\n\nSummary;Issue key;Issue id;Description;Created;;\n"
        f"Crash, again;7;1;{BODY};14/Mar/24 10:00 AM;;\n;;;;;;\nCafé;9;2;;01/Feb/24 10:00 AM\n".encode("cp1252"),
        table("14/03/2024 10:00", "01/02/2024 10:00"),
        table("3/14/24 10:00", "2/1/24 10:00"),
        table("2024-03-14 11:00:00 +0100", "Thu Feb 01 2024 11:00:00 GMT+0100 (CET)"),
        table("45365.416667", "1706781600000"),
        b"\xef\xbb\xbf".join([b"", table(*TIMES).rsplit(b"9,", 1)[0], table(*TIMES)]) + b"\x1a",
        table(*TIMES).replace(b'again",', b'again"  , ') + b"Exported on Monday by the tracker,,,\n",
        json.dumps([row | {"pull_request": "False"} for row in ROWS]).encode(),
        json.dumps([row | {"key": "x"} for row in ROWS]).replace('"created"', '"opened"').encode(),
    ],
    ids=range(14),
)
def test_every_form_gives_the_same_issues(data):
    assert [(str(each.id), each.title, each.body, each.time) for each in exports.read(data).oldest_first()] == [
        ("9", "Café", "", 1706781600),
        ("7", "Crash, again", 'It says "no"\ntwice', 1710410400),
    ]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b" \n", "is empty"),
        (b"PK\x03\x04", "Save it as CSV"),
        (b"a,b\n1,2", "Name the columns"),
        (f"{LINES}\n\n{LINES[:20]}".encode(), "line 4 is not valid JSON"),
        (b'{"id": 1, "title": "a"}\n{"id": 1, "title": "b"}', "Line 2 has the id 1, as line 1"),
        (b'{"title": "a"}', "Line 1 has no id"),
        (b"[" * 100_000, "nested too deeply"),
        (b"id,title\n1,a,b", "Line 2 has 3 cells"),
        (b'id,title\n1,"a\n2,b', "line 2 has an unclosed"),
        (table("03/04/2024", "01/02/2024"), "--day-first or --month-first"),
        (table("14/03/2024", "02/15/2024"), "Line 4 has '02/15/2024', which is no date"),
        (table("2024-03-14", "May"), "Line 4 has 'May'"),
        (table("24-03-14", "24-02-01"), "may begin with the year"),
        (b'{"id": 1, "headline": "a", "body": "b"}', "No issue has a title"),
    ],
    ids=range(14),
)
def test_a_bad_file_is_refused_with_its_line(data, words):
    with pytest.raises(InputError, match=words):
        exports.read(data)


def test_without_dates_the_numbers_say_which_is_earlier():
    export = exports.read(b"key\ttitle\nA-10\tx\nA-9\ty\n")
    assert ([each.id for each in export.oldest_first()], len(export.notes)) == (["A-9", "A-10"], 2)


def test_an_issue_without_a_date_is_taken_as_the_latest():
    export = exports.read(table("", "2024-03-14"))
    assert [each.id for each in export.oldest_first()] == ["9", "7"]
    assert export.notes == ["Took 1 issue without a date as the latest, from line 2 on."]


def test_quotes_in_unquoted_tab_separated_text_are_kept():
    assert exports.read(b'id\ttitle\n1\t"Save" does nothing\n').issues[0].title == '"Save" does nothing'


def test_the_command_needs_no_model_server_or_embedder(fresh, tmp_path):
    (file := tmp_path / "issues.csv").write_text(
        "id,title,body,created\nc,Parser crashes on empty files,,03/01/2024\nb,Add a dark theme,,02/01/2024\n"
        "a,Crash in parseFile when it is empty,,01/02/2023\n"
    )
    found = fresh.with_env(OVERNIGHT_CACHE=str(tmp_path / "cache")).json("triage", "--issues", file, "--day-first")

    assert [(each["id"], each["similar"]) for each in found["issues"]] == [("c", ["a"]), ("b", []), ("a", [])]
    assert (found["embedder"], (fresh.home / "stack.json").exists()) == (None, False)


def test_the_model_judges_the_latest_and_can_name_only_an_earlier_issue(fresh, model_server):
    model_server.script(turn(verdict(duplicate_of=1)), turn(verdict(duplicate_of=9)), turn(text="Hello."))
    words, rows = ("triage", "--issues", "-", "--judge", 3), "".join(f"A-{n},Crash {n}\n" for n in (0, 1, 2, 3))
    rows = rows.replace("A-0,Crash", "A-0,Theme")

    found = fresh.with_env(model_server.environ()).json(*words, input=f"id,title\n{rows}")

    *unjudged, second, third = found["issues"]
    assert ["judgements" in each for each in unjudged] == [False, False]
    assert (third["judgements"]["duplicateOf"]["value"], third["similar"][0]) == ("A-1", "A-1")
    assert sorted(second["judgements"]) == ["kind", "priority", "ready", "size"]
    assert "judged 2 of 3 issues" in found["notes"][-1]
