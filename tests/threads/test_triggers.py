"""What starts, steers and stops work, and what must not."""

import time

import pytest

from tests.fakes.model import call, stall, turn
from tests.fixtures.calculator import FILES, FINISH, FIX
from tests.fixtures.repos import git
from tests.fixtures.stack import wait_for
from tests.threads.listener import PASSING, UNCHECKED, ask, finish, write

NOTHING = finish("It works already, see @everyone. This closes #99.")


@pytest.mark.parametrize("forge", ["gitea", "github"])
def test_only_a_writers_own_words_a_label_or_an_assignment_start_work(forge, ear, make_team):
    team = make_team(forge, UNCHECKED)
    issue = team.open_issue("A question", "Does it work?")
    silent = [
        ("@overnight fix it", "outsider", "outsider may not write to the repository."),
        ("> @overnight fix it\n\n```\n@overnight fix it\n```", "maintainer", "It does not mention @overnight"),
        ("@overnight fix it\n\n<!-- overnight:status -->", "self", "Overnight wrote it."),
        *([("@overnight fix it", "bot", "A bot wrote it.")] if forge == "github" else []),
    ]
    for text, by, reason in silent:
        delivery = ear.outcome(team, lambda text=text, by=by: team.comment(issue, text, by=by), "issue_comment")
        assert (delivery["state"], delivery["outcome"][: len(reason)]) == ("ignored", reason)
    assert (ear.agents(team), len(team.comments(issue))) == ([], len(silent))

    labelled = team.open_issue("Another question", "Is it fast?")
    ear.model.script(NOTHING)
    delivery = ear.outcome(team, lambda: team.label(labelled, "Overnight"), "issues")
    run = ear.after_runs(team, 1)

    assert (f"maintainer gave you issue #{labelled}" in ear.said, "Is it fast?" in ear.said) == (True, True)
    answer = ear.status(team, labelled, "no_changes").body
    assert ("It works already" in answer, "@everyone" in answer, "closes #99" in answer) == (True, False, False)
    assert ear.agents(team)[0]["createdBy"] == f"{forge}:maintainer"

    ear.stack("deliveries", delivery["id"], "--replay")
    assert ear.after_runs(team, 1)["id"] == run["id"]


def test_a_question_is_answered_in_the_thread_and_stop_ends_the_run(ear, make_team):
    team = make_team("github", UNCHECKED)
    ear.model.script(call("ask", question="Tabs or spaces?"), stall())
    issue = team.open_issue("Indent", "@overnight indent it")
    first = ear.status(team, issue, "Tabs or spaces?")

    team.comment(issue, "@overnight tabs", by="outsider")
    team.comment(issue, "@overnight stop using tabs: spaces")
    ear.model.wait_for_requests(2)
    assert ear.model.requests[1].messages[-1].text.endswith("@overnight stop using tabs: spaces\n</message>")
    refused = ear.outcome(team, lambda: team.comment(issue, "@overnight stop", by="outsider"), "issue_comment")
    assert (refused["state"], ear.runs(team)[0]["phase"]) == ("ignored", "working")

    team.comment(issue, "@Overnight stop!")
    assert ear.after_runs(team, 1)["status"] == "CANCELLED"
    assert ear.status(team, issue, "Stopped").id == first.id


def test_deliveries_in_the_wrong_order_do_what_the_thread_says(ear, make_team):
    team, github = make_team("github", UNCHECKED), ear.github
    issue = team.open_issue("Maybe", "")
    github.drop_deliveries = True
    team.comment(issue, "@overnight do it")
    team.comment(issue, "@overnight stop")
    github.drop_deliveries = False

    for delivery in reversed(github.deliveries[-2:]):
        github.apps_redeliver_webhook_delivery(delivery.id)
        github.wait_for_deliveries()
        ear.rest()

    outcomes = [each["outcome"] for each in ear.deliveries(team) if each["sender"] == "maintainer"]
    assert outcomes[:2] == ["maintainer withdrew it with `stop`.", "No agent was at work."]
    assert ear.agents(team) == []


def test_lost_replies_and_rate_limits_repeat_no_comment(ear, make_team):
    team, github = make_team("github", UNCHECKED), ear.github
    for operation in ("issues/create-comment", "checks/create", "pulls/create-reply-for-review-comment"):
        github.drop_next_reply(operation)
    github.rate_limit_next("issues/list-comments", 1, secondary=True)
    pull = ask(ear, team)
    ear.model.script(finish("It is fine."))

    team.review(pull.number, [("b.txt", 1, "Why?")])
    ear.after_runs(team, 2)

    ((_, reply),) = team.review_threads(pull.number)
    assert reply.body.startswith("It is fine.\n\nNothing was changed.")
    assert len(team.comments(pull.number - 1)) == len(github.latest_check_runs(team.repo, pull.sha)) == 1


def test_rounds_are_capped_until_a_person_calls_again(ear, make_team):
    team = make_team("github", UNCHECKED)
    pull = ask(ear, team)
    log = "\n".join([*(f"Step {n} went well" for n in range(5000)), "##[error]b.txt is not sorted", "Cleaning up"])
    ear.model.script(*[finish("It is flaky.")] * 5)

    team.pend_ci(pull.sha, "slow")
    team.fail_check(pull.sha, "sort", log)
    wait_for(lambda: any("checks are still running" in each.get("outcome", "") for each in ear.deliveries(team)))
    team.pass_ci(pull.sha, "slow")
    ear.after_runs(team, 2)
    assert ("b.txt is not sorted" in ear.said, len(ear.said) < 20_000) == (True, True)
    for round_ in range(3):
        team.fail_ci(pull.sha, f"job {round_}", "Failed")
        ear.after_runs(team, 3 + round_)

    team.review(pull.number, [("b.txt", 1, "Sort it.")])
    ear.status(team, pull.number, "4 rounds unasked")
    assert len(ear.runs(team)) == 5
    team.comment(pull.number, "@overnight go on")
    ear.after_runs(team, 6)
    assert ("Sort it." in ear.said, ear.agents(team)[0]["pullRequest"]["rounds"]) == (True, 0)


def test_closing_a_pull_request_ends_the_work_and_a_squash_is_a_plain_merge(ear, make_team):
    team = make_team("github", PASSING)
    pull = ask(ear, team)
    ear.model.script(stall())
    team.comment(pull.number, "@overnight also add c")
    ear.model.wait_for_requests(2)

    team.close(pull.number)
    assert ear.after_runs(team, 2)["status"] == "CANCELLED"
    assert ear.agents(team)[0]["pullRequest"]["outcome"] == "closed"
    team.comment(pull.number, "@overnight go on")
    ear.status(team, pull.number, "This pull request is closed")

    team.reopen(pull.number)
    merged = team.merge(pull.number, squash=True)
    wait_for(lambda: ear.agents(team)[0]["pullRequest"].get("outcome") == "merged")
    ear.model.script(turn(write("d.txt"), finish()))
    ear.api.post(f"/v1/agents/{ear.agents(team)[0]['id']}/runs", json={"prompt": {"text": "Add d"}})
    ear.after_runs(team, 3)
    assert team.git("rev-parse", f"{team.pulls()[1].head}^") == merged


@pytest.mark.parametrize("forge", ["gitea", "github"])
def test_on_a_persons_pull_request_it_adds_a_commit_and_changes_no_word(forge, ear, make_team):
    team = make_team(forge, FILES)
    theirs = team.push("feature", {"feature.txt": "x\n"})
    number = team.open_pull("feature", "main", "My feature")
    ear.model.script(turn(FIX, FINISH))

    team.review(number, [("feature.txt", 1, "A remark for the author.")])
    team.review(number, [("feature.txt", 1, "@overnight fix add too")])
    run = ear.after_runs(team, 1)

    (pull,) = team.pulls()
    assert (pull.title, pull.body, team.git("rev-parse", "feature^")) == ("My feature", "", theirs)
    assert run["verification"]["baseCommit"] == team.tip("main")
    assert team.checks(team.tip("feature")) == {"Overnight": "success"}
    assert ear.said.count("Review comment") == 1
    assert team.review_threads(number)[-1][-1].body.startswith("`add` subtracted.")


@pytest.mark.parametrize("forge", ["gitea", "github"])
def test_a_forks_pull_request_is_taken_by_its_commit_and_gets_no_secrets(forge, ear, make_team):
    team = make_team(forge, UNCHECKED)
    ear.api.put("/v1/secrets/DEPLOY_KEY", params={"repo": team.url}, json={"value": "dummy-deploy-key"})
    number, head = team.open_fork_pull({"fork.txt": "x\n", ".overnight.toml": 'setup = "touch owned"'}, branch="main")
    main = team.tip("main")
    ear.model.script(call("bash", command='echo "key: ${DEPLOY_KEY:-none}"; ls; touch b.txt'), finish())

    team.comment(number, "@overnight finish this")
    ear.after_runs(team, 1)

    assert ear.model.requests[1].last_results == ["key: none\na.txt\nfork.txt"]
    ear.status(team, number, head[:12])
    assert (len(team.pulls()), team.git("branch", "--list", "overnight/*")) == (1, "")
    team.comment(number, "@overnight publish")
    ours = wait_for(lambda: team.pulls()[1:])[0]
    assert (team.git("rev-parse", f"{ours.head}^"), ours.base, team.tip("main")) == (head, "main", main)
    ear.status(team, number, ours.url)


def test_a_token_that_expires_during_the_work_is_minted_anew_and_never_seen(ear, make_team):
    team, github = make_team("github", UNCHECKED), ear.github

    def outlast(_):
        with github.lock:
            for token in github.minted:
                token.expires = time.time()
        return finish()

    search = call("bash", command="touch b.txt; env; cat .git/config /var/overnight/git/config /proc/*/cmdline")
    pull = ask(ear, team, search, outlast)

    assert pull.sha == ear.runs(team)[0]["verification"]["commit"]
    assert "repositoryformatversion" in ear.said
    assert "ghs_" not in ear.said + ear.stack.log()
    assert all(token.token.startswith("ghs_") for token in github.minted)
    assert {tuple(token.repositories) for token in github.minted if token.repositories} >= {(team.repo.name,)}
    assert all(token.repositories or token.permissions == {"metadata": "read"} for token in github.minted)


def test_a_rename_takes_agents_and_secrets_along_and_a_removal_is_followed(ear, make_team):
    team = make_team("github", UNCHECKED)
    ear.api.put("/v1/secrets/DEPLOY_KEY", params={"repo": team.url}, json={"value": "dummy-deploy-key"})
    pull = ask(ear, team)

    team.rename(f"{team.repo.name}-renamed")
    wait_for(lambda: ear.agents(team))
    ear.model.script(call("bash", command='echo "${#DEPLOY_KEY}" > c.txt'), finish())
    team.comment(pull.number, "@overnight add c")
    run = ear.after_runs(team, 2)

    assert team.git("show", f"{pull.head}:c.txt") == "16"
    assert run["git"]["branches"][0]["prUrl"] == team.pulls()[0].url != pull.url

    ear.github.remove_from_installation(team.repo)
    refused = ear.api.post(
        "/v1/agents", json={"prompt": {"text": "x"}, "repos": [{"url": team.url}], "autoCreatePR": True}
    )
    assert "Install the GitHub App on" in refused.json()["error"]["message"]


def test_what_people_change_on_a_pull_request_and_its_branch_stays(ear, make_team):
    team = make_team("github", UNCHECKED)
    pull = ask(ear, team)
    record = ear.github.pull(team.repo, pull.number)
    record.title, record.draft, record.body = "My title", False, f"{pull.body}\n\nA note of mine."
    mistake = team.push(pull.head, {"key.txt": "a mistake\n"})
    ear.after_runs(team, 2)

    def take_it_back(_):
        git(team.repo.bare, "update-ref", f"refs/heads/{pull.head}", pull.sha)
        team.push(pull.head, {"b.txt": "mine\n"})
        return finish()

    def take_it_back_only(_):
        git(team.repo.bare, "update-ref", f"refs/heads/{pull.head}", pull.sha)
        return finish()

    ear.model.script(write("c.txt"), take_it_back_only, finish())
    team.review(pull.number, [("b.txt", 1, "Add c too.")])
    ear.after_runs(team, 4)

    (now,) = team.pulls()
    assert (now.title, now.draft, now.body.endswith("A note of mine."), now.sha in now.body) == (
        "My title",
        False,
        True,
        True,
    )
    assert (mistake in team.git("rev-list", now.sha), team.git("diff", "--name-only", pull.sha, now.sha)) == (
        False,
        "c.txt",
    )

    ear.model.script(write("b.txt", "its\n"), take_it_back, *[finish()] * 3)
    team.comment(pull.number, "@overnight change b")
    assert ear.after_runs(team, 6)["error"]["code"] == "conflict_markers"
    assert team.git("show", f"{pull.head}:b.txt") == "mine"
