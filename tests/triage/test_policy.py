"""What triage may do, whatever the model says, and who owns a file."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overnight.errors import InputError
from overnight.states import Deed
from overnight.triage import owners, policy
from overnight.triage.types import Assessment, Similar
from overnight.workspace.config import load_triage_terms
from overnight.workspace.mirror import Mirror
from overnight.workspace.recipe import TriageTerms
from tests.fixtures.repos import git

LABELS = ["bug", "area/ui", "overnight", "safe to test"]
SIMILAR = [
    Similar(number=number, title="", is_open=is_open, likeness=likeness)
    for number, is_open, likeness in ((1, True, 0.9), (2, False, 0.9), (3, True, 0.2))
]
DEEDS = st.sets(st.sampled_from(Deed))


def terms_of(text):
    return load_triage_terms([".overnight.toml"], lambda _: f"[triage]\n{text}".encode())


def unasked(values, confidence, apply, ceiling, trusted):
    values = {"kind": "bug", "priority": "low", "size": "small", "ready": True} | values
    said = Assessment(
        **{name: {"value": each, "reason": "", "confidence": confidence} for name, each in values.items()}
    )
    terms = TriageTerms(apply=apply, labels=("bug", "AREA/*", "o*"))
    judged = policy.vet(said, policy.usable_labels(dict.fromkeys(LABELS, ""), terms, "Overnight"), SIMILAR, ())
    judged["owner"] = {"value": "@ann", "confidence": confidence}
    return policy.unasked(judged, terms, ceiling, SIMILAR, trusted=trusted)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*LABELS, "new"])),
    st.integers(0, 5),
    st.sampled_from([0.5, 1]),
    DEEDS,
    DEEDS,
    st.booleans(),
)
def test_no_answer_gets_more_than_the_settings_allow(labels, target, confidence, apply, ceiling, trusted):
    acts = unasked({"labels": labels, "duplicate_of": target}, confidence, apply, ceiling, trusted)

    allowed, is_sure = apply & ceiling, confidence == 1
    closes = Deed.CLOSE in allowed and Deed.COMMENT in ceiling and is_sure and target == 1
    expected = [(Deed.LABEL, each) for each in {*labels} & {"bug", "area/ui"}] * (Deed.LABEL in allowed and is_sure)
    expected += [(Deed.ASSIGN, "ann")] * (Deed.ASSIGN in allowed and is_sure and trusted)
    expected += [(Deed.COMMENT, "")] * (Deed.COMMENT in allowed or closes) + [(Deed.CLOSE, "")] * closes
    assert sorted(acts) == sorted(expected)


@pytest.mark.parametrize("target", [1, 2, 3, 4])
def test_only_an_open_issue_with_like_words_is_a_reason_to_close(target):
    assert ((Deed.CLOSE, "") in unasked({"duplicate_of": target}, 1, set(Deed), set(Deed), True)) == (target == 1)


def test_the_table_applies_nothing_unless_told_and_labels_only_by_name():
    assert (terms_of('mode = "Auto"').apply, terms_of('apply = "Comments"').apply) == ((), (Deed.COMMENT,))
    for text, words in {
        'apply = ["labels"]': "line 2: `apply` has `label`, so name those",
        'apply = ["delete"]': "should be 'label', 'assign', 'comment' or 'close'",
        "close = true": "The keys are: mode, apply",
    }.items():
        with pytest.raises(InputError, match=words):
            terms_of(text)


def test_codeowners_is_read_as_each_forge_reads_it():
    github = "* @all\ndocs/* @org/docs # not @me\n/vendor/\n*.py @ann bo@example.test\n[ @broken"
    paths = ["docs/a.md", "docs/deep/b.md", "vendor/c.js", "d.py"]
    assert owners.listed(github, paths, is_gitea=False) == {"@org/docs": 1, "@all": 1, "@ann": 1, "bo@example.test": 1}
    gitea = ".*\\\\.md @ann\ndocs/deep/.* @bo\n!docs/.* @cy"
    assert owners.listed(gitea, paths, is_gitea=True) == {"@ann": 2, "@bo": 1, "@cy": 2}


async def test_without_codeowners_it_is_who_changed_the_files(make_repo):
    repo = make_repo({"other.py": ""})
    for number, address in enumerate(["1+Ann@users.noreply.example.test"] * 2 + ["bo@x"] + ["us@localhost"] * 3):
        (repo / "a.py").write_text(str(number))
        git(repo, "add", "a.py")
        git(repo, "commit", "-qm", "Change", f"--author=Someone <{address}>")

    owner = await owners.find(Mirror(repo / ".git"), "HEAD", ["a.py"], "us@localhost", is_gitea=False)

    assert (owner.value, owner.reason) == ("@ann", "They made 2 of the last 3 commits to the likely files.")
