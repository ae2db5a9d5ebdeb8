"""Files of tasks and of results, and the figures that come from them."""

import json

import pytest

from overnight.errors import InputError
from overnight.evaluation import results, scores, tasks
from overnight.evaluation.results import Entry

GITHUB = "https://github.example"
TASK = {"repo": "app", "base": "v1", "fix": "v2", "statement": "Mend it."}


def load(folder, *records, encoding="utf-8"):
    (folder / "tasks.jsonl").write_bytes("\r\n".join(map(json.dumps, records)).encode(encoding))
    return tasks.load(folder / "tasks.jsonl", GITHUB)


def written(path, **outcomes):
    with results.journal(path, {"model": path.stem}) as journal:
        for task, letters in outcomes.items():
            for repeat, letter in enumerate(letters, 1):
                outcome = {"p": "passed", "f": "failed", "b": "broken", "u": "unfinished"}[letter]
                journal.add(Entry(task=task, digest=task, repeat=repeat, outcome=outcome, verdict="verified", steps=1))
    return results.read(path)


def test_other_collections_names_are_read_and_saving_changes_nothing(tmp_path):
    bench = {"instance_id": "a-1", "repo": "o/n", "base_commit": "abc", "problem_statement": "It fails.", "version": 1}
    bench |= {"test_patch": "diff", "patch": "", "FAIL_TO_PASS": '["t/a b.py::test_a[x]"]', "PASS_TO_PASS": "[]"}
    released = {"Repo": ".", "parent_commit": 1234567, "fixCommit": "def", "Statement": "Café", "fix_date": "2025"}
    released |= {"registry": "npm", "test_deps": ["tape@5", "$(x)"], "test_files": [".\\test\\a.js"]}

    first, second = loaded = load(tmp_path, bench, released, encoding="utf-16")

    assert (first.id, first.repo, first.fail_to_pass) == ("a-1", f"{GITHUB}/o/n", ["t/a b.py::test_a[x]"])
    assert first.test_command == ["python3 -m pytest -- 't/a b.py'"]
    assert (second.id, second.repo, second.base, second.test_files) == ("2", str(tmp_path), "1234567", ["test/a.js"])
    assert second.setup[0].endswith(" -- tape@5 '$(x)'")
    tasks.save(loaded, tmp_path / "saved")
    assert tasks.load(tmp_path / "saved", GITHUB) == loaded
    with pytest.raises(InputError, match="has other content"):
        tasks.save(loaded[:1], tmp_path / "saved")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"test_comand": "make"}, "line 2: `test_comand` is not a key; `test_command` is"),
        ({"fix": None}, "line 2: it has no hidden tests"),
        ({"statement": " "}, "line 2: `statement`: must not be blank"),
        ({"base_commit": "v0"}, "`base` is given twice"),
        ({"id": 1}, "2 tasks with the id `1`"),
    ],
)
def test_a_wrong_task_is_refused_with_its_line(tmp_path, change, said):
    with pytest.raises(InputError, match=said):
        load(tmp_path, TASK, TASK | change)


def test_results_survive_a_crash_in_mid_line_and_never_mix(tmp_path):
    path = tmp_path / "small.jsonl"
    written(path, a="p")
    path.write_bytes(path.read_bytes() + b'{"outcome":"pas')

    assert [each.task for each in written(path, b="f").entries] == ["a", "b"]
    with pytest.raises(InputError, match="was made with model = small"), results.journal(path, {"model": "large"}):
        pass
    with results.journal(path, {"model": "small"}), pytest.raises(InputError, match="Another evaluation"):
        written(path)
    (other := tmp_path / "tasks.jsonl").write_text(json.dumps(TASK))
    with pytest.raises(InputError, match="A result looks like"):
        written(other)
    assert other.read_text() == json.dumps(TASK)


def test_a_task_counts_once_and_only_if_it_was_scored(tmp_path):
    first = written(tmp_path / "a", one="pppp", two="f", three="pu", four="bb", five="f")
    second = written(tmp_path / "b", one="pf", two="p", three="p", four="p")

    score, comparison = scores.score(first), scores.compare(first, second)

    assert (score.pass_rate.value, score.tasks_scored) == (0.5, 4)
    assert score.outcomes == {"passed": 5, "failed": 2, "unfinished": 1, "broken": 1}
    assert comparison.difference.value == pytest.approx(1 / 6)
    assert (comparison.first_better, comparison.second_better, comparison.left_out) == (1, 1, ["five", "four"])


def test_a_run_that_was_cut_short_still_shows_after_a_second_try(tmp_path):
    written(tmp_path / "a", one="u", two="p", three="u")

    score = scores.score(written(tmp_path / "a", one="p"))

    assert (score.pass_rate.value, score.cut_short, score.lowest_rate) == (1, 2, 0.5)


def test_sides_are_paired_on_as_many_runs_from_the_same_commit(tmp_path):
    once, often = written(tmp_path / "a", one="p", moved="p"), written(tmp_path / "b", one="ppppf", moved="f")
    often.entries[-1] = often.entries[-1].model_copy(update={"base_commit": "later"})

    comparison = scores.compare(once, often)

    assert (comparison.first_better, comparison.difference.value, comparison.left_out) == (0, 0, ["moved"])


def test_a_shells_settings_are_not_claimed_for_a_servers_runs(settings):
    mine = settings.model_copy(update={"repair_rounds": 0})

    assert results.conditions(mine, {})["repair_rounds"] == 0
    assert results.conditions(mine.model_copy(update={"url": GITHUB}), {"max_steps": 5}) == {"max_steps": 5}


def test_intervals_are_those_of_the_textbooks():
    rate, gain = scores.pass_rate([1] * 8 + [0] * 2), scores.mean_gain([1] * 9 + [-1] + [0] * 10)

    assert (rate.low, rate.high) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert (gain.low, gain.high) == pytest.approx((0.1103, 0.6170), abs=1e-4)
    assert (scores.sign_test(9, 1), scores.sign_test(0, 0)) == (22 / 1024, 1)
