"""Installations with settings of their own: an App made from its manifest, and a token on a laptop."""

import html
import re
from urllib.parse import urlsplit

import httpx2

from benchmarks import deliveries as burst
from tests.fakes.model import turn
from tests.fixtures.servers import free_port
from tests.fixtures.stack import wait_for
from tests.fixtures.team import GiteaTeam, GitHubTeam
from tests.threads.conftest import listening
from tests.threads.listener import PASSING, finish, write


def test_an_app_is_made_in_one_click_and_recovers_what_it_missed(fresh, github, model_server, make_repo):
    port, team = free_port(), GitHubTeam(github, make_repo(PASSING))
    cli = fresh.with_env(
        GITHUB_URL=github.url, GITHUB_API_URL=github.api_url, OVERNIGHT_PUBLIC_URL=f"http://127.0.0.1:{port}"
    )
    with listening(cli, model_server, "--port", port) as ear, httpx2.Client(trust_env=False) as browser:
        link = ear.stack.json("github-app", "--org", "team")["url"]
        action, manifest = map(
            html.unescape, re.search(r'action="(.*?)".*value="(.*?)"', browser.get(link).text).groups()
        )
        back = browser.post(action, data={"manifest": manifest}).headers["location"]
        assert browser.get(back.replace("state=", "state=x")).status_code == 400
        assert urlsplit(browser.get(back).headers["location"]).path.endswith("/installations/new")
        assert (browser.get(link).status_code, ear.api.post("/v1/github/app", json={}).status_code) == (400, 409)
        assert github.app.manifest["setup_url"] == f"http://127.0.0.1:{port}/settings/repositories"
        assert b"PRIVATE KEY" not in b"".join(path.read_bytes() for path in fresh.home.glob("overnight.db*"))

        def listed():
            return ear.api.get("/v1/repositories").json()["items"]

        github.install()
        assert wait_for(listed) == [{"url": team.repo.url, "listening": ["webhook"]}]
        github.suspend()
        wait_for(lambda: not listed())
        github.unsuspend()
        wait_for(listed)

    issue = team.open_issue("While it was down", "@overnight does it work?")
    github.wait_for_deliveries()
    assert not github.deliveries[-1].succeeded
    model_server.script(finish("Yes."))
    with listening(cli, model_server, "--port", port) as ear:
        assert f"(http://127.0.0.1:{port}/agents/bc-" in ear.status(team, issue, "Yes.").body


def test_a_laptop_polls_with_personal_tokens_and_does_not_answer_itself(fresh, github, gitea, model_server, make_repo):
    cli = fresh.with_env(github.environ(), gitea.environ(), OVERNIGHT_POLL_SECONDS="1", OVERNIGHT_HANDLE="@Maintainer")
    with listening(cli, model_server) as ear:
        for team in (GitHubTeam(github, make_repo(PASSING)), GiteaTeam(gitea, make_repo(PASSING))):
            assert ear.stack.json("repos", "--watch", team.url)["items"][0]["listening"] == ["polling"]
            model_server.script(turn(write("b.txt"), finish()), finish("Ask `@maintainer` or @maintainer again."))
            issue = team.open_issue("Add b", "")
            team.assign(issue, "maintainer", by="self")
            ear.after_runs(team, 1)
            (pull,) = team.pulls()
            assert (team.checks(pull.sha), pull.reviewers) == ({"Overnight": "success"}, [])

            team.review(pull.number, [("b.txt", 1, "Why?")], by="self")
            ear.after_runs(team, 2)
            ((asked, reply),) = team.review_threads(pull.number)
            team.merge(pull.number)
            ear.status(team, issue, "merged")

            assert (asked.author, len(ear.runs(team))) == (reply.author, 2)
            ear.api.delete("/v1/repositories", params={"url": team.url}).raise_for_status()


def test_no_acknowledged_delivery_is_lost_to_a_kill(fresh):
    cli = fresh.with_env(OVERNIGHT_GITHUB_WEBHOOK_SECRET=burst.SECRET)
    with cli.up() as stack:
        acknowledged = burst.kill_during_burst(stack, 400, 50)

    assert 200 <= len(acknowledged) < 400
    assert acknowledged <= burst.stored(cli.home)
