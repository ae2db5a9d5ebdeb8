"""Reading what analysers report, and what people write in `[sweeps]`."""

import json

import pytest

from overnight.errors import InputError
from overnight.sweeps import reports, sarif
from overnight.sweeps.types import UnreadableError
from overnight.workspace.config import load_sweep_config

SCHEDULE = '[[sweeps.schedules]]\nname = "nightly"\ncron = "@daily"\n'


def result(uri="a.py", base=None, **more):
    location = {"physicalLocation": {"artifactLocation": {"uri": uri, "uriBaseId": base}, "region": {"startLine": 3}}}
    return {"ruleId": "R1", "message": {"text": "Wrong"}, "locations": [location]} | more


def read(*results, **run):
    return sarif.read(json.dumps({"version": "2.1.0", "runs": [{"results": results, **run}]}))


def config(text):
    return load_sweep_config([".overnight.toml"], lambda _: text.encode())


def test_every_way_of_naming_a_file_leads_to_its_path_in_the_repository():
    bases = {"ROOT": {"uri": "file:///workspace/"}, "SRC": {"uri": "src/", "uriBaseId": "ROOT"}}
    by_index = result(locations=[{"physicalLocation": {"artifactLocation": {"index": 0}}}])
    inside = [result("file:///workspace/src/a%20b.py"), result("./src\\a b.py"), result("a b.py", "SRC"), by_index]
    outside = [result("file:///etc/passwd"), result("../a.py"), result(locations=[])]

    found = read(*inside, *outside, originalUriBaseIds=bases, artifacts=[{"location": {"uri": "src/a b.py"}}])

    assert [each.path for each in found] == ["src/a b.py"] * 4


def test_what_passes_or_is_suppressed_is_no_finding_and_rules_give_words_and_weight():
    rule = {"id": "R2", "messageStrings": {"m": {"text": "{0} leaks"}}, "properties": {"security-severity": "8.0"}}
    quiet = [result(kind="pass"), result(level="none"), result(suppressions=[{}]), result(baselineState="absent")]
    by_rule = result(ruleId=None, ruleIndex=0, message={"id": "m", "arguments": ["x"]})

    found = read(*quiet, by_rule, result(suppressions=[{"status": "rejected"}]), tool={"driver": {"rules": [rule]}})

    assert [(each.rule, each.message, each.weight) for each in found] == [("R2", "x leaks", 2), ("R1", "Wrong", 1)]


@pytest.mark.parametrize(
    "text",
    [
        *("", "[]", '{"runs": []}', '{"runs": [{"results": null}]}', "[" * 100_000),
        '{"runs": [{"results": [], "invocations": [{"executionSuccessful": false}]}]}',
    ],
    ids=range(6),
)
def test_a_report_that_is_broken_is_never_taken_for_a_clean_one(text):
    for reader in (sarif.read, reports.secrets, reports.npm_audit):
        with pytest.raises(UnreadableError):
            reader(text)


def test_only_advisories_that_have_a_fix_are_findings():
    pinned = [
        {"name": "a", "version": "1.0", "vulns": [{"id": "X-1", "fix_versions": ["1.1"]}]},
        {"name": "b", "version": "1.0", "vulns": [{"id": "X-2", "fix_versions": []}]},
        {"name": "c", "skip_reason": "unknown"},
    ]
    own = {"severity": "high", "range": "<2", "via": [{"source": 7, "title": "Pollution"}], "fixAvailable": True}
    locked = {"d": own, "e": own | {"via": ["d"]}, "f": own | {"fixAvailable": False}}

    found = reports.pip_audit(f"requirements.txt\n{json.dumps({'dependencies': pinned})}\n")
    found += reports.npm_audit(json.dumps({"vulnerabilities": locked}))

    assert list(map(str, found)) == [
        "requirements.txt: a 1.0 has X-1, fixed in 1.1",
        "package-lock.json: d <2 has: Pollution",
    ]


def test_a_schedule_is_read_however_its_words_are_spelled():
    (plan,) = config(SCHEDULE + 'Time-Zone = "europe/berlin"\nscouts = "Tech debt, bugs"\n').schedules

    assert (plan.cron, plan.timezone, plan.scouts) == ("0 0 * * *", "Europe/Berlin", ["tech_debt", "bugs"])
    assert config('[[sweeps.schedules]]\nname = "e\u0301te\u0301"\ncron = "@daily"').schedules[0].name == "été"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            SCHEDULE + 'timezone = "Mars"',
            "line 4: `timezone` in entry 1 of `schedules` is wrong: `Mars` is no time zone",
        ),
        (SCHEDULE + "scouts = []", "needs a scout or a prompt"),
        (SCHEDULE + 'checks = "make"', "Move it above [sweeps]"),
        (SCHEDULE * 2, "a name of its own"),
        ('[[sweeps.schedules]]\nname = "a"', "`cron` in entry 1 of `schedules` is missing"),
        ('[sweeps.schedules]\nname = "a"', "[[sweeps.schedules]]"),
        ("[sweeps]\nbudget = 5", "overnight sweep budget"),
        ("sweeps = true", "must hold tables"),
    ],
)
def test_a_wrong_table_is_refused_with_the_place_and_the_fix(text, words):
    with pytest.raises(InputError) as refusal:
        config(text)

    assert words in refusal.value.message
