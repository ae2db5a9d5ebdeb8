from contextlib import contextmanager

import pytest

from overnight.forge import app
from tests.fakes.model import ModelServer
from tests.fixtures.github import serve_github
from tests.fixtures.stack import Cli
from tests.fixtures.team import GiteaTeam, GitHubTeam
from tests.threads.listener import GITEA_SECRET, Listener


@contextmanager
def listening(cli, model, *words):
    with cli.with_env(model.environ(), OVERNIGHT_GITHUB_WRITE_SECONDS="0").up(*words) as stack:
        yield Listener(stack, model)


@pytest.fixture(scope="package")
def connected(tmp_path_factory, gitea, postgres):
    """One stack on PostgreSQL, with an App on the GitHub fake whose tokens last seconds, and a token for Gitea."""
    folder = tmp_path_factory.mktemp("listening")
    with serve_github(folder / "github") as github, ModelServer() as model:
        github.token_seconds, github.page_size = 5, 10
        as_app = github.create_app(permissions=app.PERMISSIONS, events=app.EVENTS)
        own = {"OVERNIGHT_GITEA_WEBHOOK_SECRET": GITEA_SECRET, "OVERNIGHT_MAX_ROUNDS": "4"}
        own |= {"OVERNIGHT_ALLOWED_HOSTS": "127.0.0.1", "OVERNIGHT_DATABASE_URL": postgres.new_database()}
        own |= {"OVERNIGHT_LEARN_EXPLORATION": "0"}
        with listening(Cli(folder / "home", as_app | gitea.environ() | own), model) as listener:
            github.app.hook_url = f"{listener.stack.url}/webhooks/github"
            listener.github = github
            yield listener


@pytest.fixture
def ear(connected):
    before, model = len(connected.stack.log()), connected.model
    model.forget()
    yield connected
    connected.github.drop_deliveries = False
    for run in connected.api.get("/v1/runs", params={"active": True}).json()["items"]:
        connected.api.post(f"/v1/agents/{run['agentId']}/archive")
    violations, connected.github.violations = connected.github.violations, []
    assert not violations
    assert not model.refusals
    assert "Traceback" not in (logged := connected.stack.log()[before:]), logged


@pytest.fixture
def make_team(ear, gitea, make_repo):
    def make(forge, files):
        if forge == "github":
            return GitHubTeam(ear.github, make_repo(files))
        team = GiteaTeam(gitea, make_repo(files))
        team.hook(f"{ear.stack.url}/webhooks/gitea", GITEA_SECRET)
        return team

    return make
