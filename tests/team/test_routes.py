"""Every route of the OpenAPI file, as nobody, as each role, and as a member without access to the repository."""

import re
import subprocess
import sys

import pytest

from overnight.programs import BWRAP
from tests.fakes.model import call, turn
from tests.fixtures.calculator import FINISH, FIX, branch_of
from tests.fixtures.repos import git
from tests.fixtures.servers import find_program
from tests.fixtures.stack import wait_for

ROLES = ["viewer", "member", "admin"]
# Written out, and not read from the routes, so that a new one fails until someone has decided who may call it.
LEAST = {
    None: "health_healthz_get receive_delivery list_providers use_login_link begin_sign_in finish_sign_in",
    "viewer": """
        list_agents get_agent get_usage list_all_runs list_runs get_run get_patch list_logs get_log list_checkpoints
        get_checkpoint get_context stream_run list_artifacts download_artifact get_overview get_insights
        list_environments list_events get_diff get_chart get_installation list_models list_repositories get_me
        make_login_link list_sessions end_session list_keys create_key revoke_key list_budgets list_job_models
        list_reviews get_review list_findings get_review_insights search_code get_exam
        list_triage get_triage list_backlogs list_schedules preview_schedule list_sweeps list_proposals
        list_sweep_budgets list_learners list_cycles list_versions list_decisions list_episodes list_rules
        list_rollouts list_projects get_project list_project_tasks get_project_graph list_project_batches
        get_project_progress""",
    "member": """
        create_agent archive_agent unarchive_agent delete_agent cancel_run pause_run resume_run publish_run create_run
        approve_plan correct_checkpoint fork_checkpoint create_review fix_findings dismiss_finding
        triage_issue triage_backlog correct_triage accept_triage undo_triage reproduce_issue fix_issue
        put_schedule read_schedules change_schedule delete_schedule run_schedule approve_proposal dismiss_proposal
        run_cycles show_decision change_rule create_exam
        create_project tell_project pause_project resume_project cancel_project drop_project_task""",
    "admin": """
        list_secrets put_secret delete_secret list_hosts allow_host disallow_host watch_repository unwatch_repository
        begin_github_app list_deliveries get_delivery replay_delivery add_webhook list_webhooks remove_webhook
        list_notices list_members invite_member change_member make_member_link end_member_sessions put_budget set_pause
        list_audit export_audit get_model_connection connect_model disconnect_model start_demo put_sweep_budget
        put_learning forget_learning promote_version roll_back_version export_learning""",
}
LEAST_ROLE = {name: role for role, names in LEAST.items() for name in names.split()}
ONLY_FOR_THE_SERVERS_KEY = "make_login_link"


def operations(office):
    paths = office.api.get("/openapi.json").json()["paths"]
    return [(each["operationId"], method, path) for path, methods in paths.items() for method, each in methods.items()]


def send(client, method, path, values):
    url = re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], "1"), path)
    return client.request(method, url, params={"follow": False}, json=None if method == "get" else {"unknown": 1})


def code(reply):
    return reply.json()["error"]["code"] if reply.is_error else None


def test_each_route_lets_in_exactly_the_roles_that_it_should(office):
    listed, browsers = operations(office), {role: office.member(role) for role in ROLES}
    assert sorted(name for name, _, _ in listed) == sorted(LEAST_ROLE)
    nobody, stranger = office.browser(), office.browser(Cookie=f"{next(iter(browsers['admin'].cookies))}=wrong")

    for name, method, path in listed:
        if not (least := LEAST_ROLE[name]):
            assert not path.startswith("/v1")
            continue
        assert [send(client, method, path, {}).status_code for client in (nobody, stranger)] == [401, 401], name
        for role, browser in browsers.items():
            if (name, role) != ("start_demo", "admin"):
                reply, may = send(browser, method, path, {}), ROLES.index(role) >= ROLES.index(least)
                assert reply.status_code < 500, name
                assert (code(reply) == "role_forbidden") == (not may or name == ONLY_FOR_THE_SERVERS_KEY), (name, role)
        if method != "get":
            assert (
                code(browsers["admin"].request(method, re.sub(r"\{\w+\}", "1", path), headers={"X-CSRF-Token": ""}))
                == "csrf_failed"
            )


def test_a_repository_that_is_out_of_reach_shows_nowhere(office, calculator, make_repo):
    office.model.script(turn(FIX, call("finish", summary="Fixed.", friction="The tests are slow."), output_tokens=400))
    run, other = office.start(office.api, calculator), make_repo({"a": ""})
    values = {"agentId": run.until("done")["agentId"], "runId": run.id}
    office.model.script(turn(call("report", path="calc.py", line=2, title="Wrong", body=""), FINISH, output_tokens=100))
    change = {"repo": str(calculator), "head": branch_of(run.until("done"))}
    review = office.api.post("/v1/reviews", json=change).json()["id"]
    wait_for(lambda: office.api.get(f"/v1/reviews/{review}").json()["findings"])
    office.api.put("/v1/budgets", json={"scope": "repository", "key": str(calculator), "monthlyUsd": 9})
    plan = {"repo": str(calculator), "name": "leap", "cron": "0 0 29 2 *", "prompt": "Look."}
    values["scheduleId"] = office.api.put("/v1/schedules", json=plan).json()["id"]
    office.api.put("/v1/sweep-budgets", json={"repository": str(calculator), "approval": True})
    office.api.put("/v1/learning", json={"repository": str(calculator), "enabled": True})
    idea = call("propose", path="calc.py", line=1, title="More", body="", check="false")
    office.model.script(turn(idea, FINISH, output_tokens=100))
    office.api.post(f"/v1/schedules/{values['scheduleId']}/run")
    wait_for(lambda: "finishedAt" in office.api.get("/v1/sweeps").json()["items"][0])
    values["proposalId"] = office.api.get("/v1/proposals").json()["items"][0]["id"]
    office.api.post("/v1/learning/cycles")
    wait_for(lambda: "finishedAt" in office.api.get("/v1/learning/cycles").json()["items"][0])
    values["decisionId"] = values["proposalId"]
    office.model.script(turn(FINISH, output_tokens=100))
    project = office.api.post("/v1/projects", json={"goal": "Go", "repo": str(calculator), "planned": False}).json()
    wait_for(lambda: "finishedAt" in office.api.get(f"/v1/projects/{project['id']}").json())
    values["projectId"] = project["id"]
    inside, outside = office.member("member", [calculator]), office.member("member", [other, "*"])
    key = inside.post("/v1/keys", json={"name": "narrow", "repositories": [str(other)]}).json()["key"]
    narrow, shown = office.browser(Authorization=f"Bearer {key}"), set()

    for name, method, path in operations(office):
        if LEAST_ROLE[name] in ("viewer", "member") and "{agentId}" in path:
            assert [code(send(client, method, path, values)) for client in (outside, narrow)] == ["agent_not_found"] * 2
            assert method != "get" or code(send(inside, method, path, values)) != "agent_not_found"
        elif found := re.search(r"\{(schedule|proposal|decision|project)Id}", path):
            refusals = [code(send(client, method, path, values)) for client in (outside, narrow)]
            assert refusals == [f"{found[1]}_not_found"] * 2
        elif LEAST_ROLE[name] == "viewer" and method == "get":
            for client in (outside, narrow):
                for text in (client.get(path).text, client.get(path, params={"repository": str(calculator)}).text):
                    assert (values["agentId"] in text, str(calculator) in text) == (False, False), name
            shown |= {name} if re.search(f"{values['agentId']}|{calculator}", inside.get(path).text) else set()

    assert shown == {
        "list_projects",
        "list_agents",
        "list_all_runs",
        "get_insights",
        "list_environments",
        "list_repositories",
        "list_budgets",
        "list_reviews",
        "list_findings",
        "list_schedules",
        "list_sweeps",
        "list_proposals",
        "list_sweep_budgets",
        "list_learners",
        "list_cycles",
        "list_decisions",
        "list_episodes",
    }
    assert [each.get("/v1/overview").json()["monthCostUsd"] for each in (inside, outside)] == [0.7, 0]
    assert [each.get("/v1/insights").json()["costUsd"] for each in (inside, outside)] == [0.7, 0]
    for client in (outside, narrow):
        refused = client.post(
            "/v1/agents", json={"prompt": {"text": "x"}, "repos": [{"url": f"{other}/../{calculator.name}"}]}
        )
        assert (refused.status_code, code(refused)) == (403, "repository_access")


def test_only_a_repository_within_reach_can_be_searched(office, make_repo):
    repo, other = make_repo({"docs/a.txt": "okapi"}), make_repo({"a": ""})
    inside, outside = office.member("viewer", [repo]), office.member("member", [other, repo / "docs"])

    def search(client, where):
        return client.get("/v1/search", params={"repository": str(where), "q": "okapi"})

    assert code(search(inside, repo)) == "role_forbidden"
    search(office.api, repo).raise_for_status()
    assert search(inside, repo).json()["results"][0]["text"] == "okapi"
    for where in (repo, repo / "docs", f"{other}/../{repo.name}"):
        assert code(search(outside, where)) == "repository_access"


def test_a_member_cannot_read_a_private_repository_as_a_submodule(office, make_repo):
    library = make_repo({"answer.txt": "42\n"})
    repo = make_repo({".gitmodules": f'[submodule "a"]\npath = a\nurl = {library}\n', ".overnight.toml": "setup = []"})
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{git(library, 'rev-parse', 'HEAD')},a")
    git(repo, "commit", "-qm", "Add the library")
    office.model.script(call("bash", command="cat a/answer.txt"), FINISH)

    refused = office.member("member", [repo]).post(
        "/v1/agents", json={"prompt": {"text": "x"}, "repos": [{"url": str(repo)}]}
    )
    run = office.start(office.member("member", [repo, library]), repo)
    run.until("done")

    assert (
        code(office.member("member", [repo]).post(f"{run.agent}/runs", json={"prompt": {"text": "x"}}))
        == "repository_access"
    )
    assert (code(refused), office.model.requests[1].last_results) == ("repository_access", ["42"])


@pytest.mark.parametrize(
    ("headers", "refusal"),
    [
        ({"Host": "rebound.example"}, "host_refused"),
        ({"Host": "127.0.0.1.rebound.example"}, "host_refused"),
        ({"Host": "[::1"}, "host_refused"),
        ({"Origin": "https://other.example"}, "origin_refused"),
        ({"Origin": "null"}, "origin_refused"),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, None),
    ],
)
def test_other_sites_are_kept_out(office, headers, refusal):
    reply = office.api.get("/v1/me", headers=headers)

    assert code(reply) == refusal
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'self';")


def test_schemathesis_finds_no_server_error(tmp_path, every_case):
    """It makes up addresses, so it and its stack get a network that has only loopback."""
    isolated = [find_program(BWRAP), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    fuzz = [sys.executable, "-m", "tests.team.fuzz", tmp_path, "6" if every_case else "3"]
    done = subprocess.run([*isolated, *fuzz], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr[-5000:]
    assert int(re.search(r"Tested: (\d+)", done.stdout)[1]) == len(LEAST_ROLE)
