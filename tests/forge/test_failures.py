"""Refusals, outages and lost replies, which only the fake can be made to give."""

import email.utils
import socket
import time

import pytest

from overnight.errors import InputError, TransientError
from overnight.forge.rest import MAX_WAIT, RATE_LIMIT_WAIT
from tests.forge.sites import GitHubSite, proposal


@pytest.fixture
def site(github, make_repo):
    return GitHubSite(github, make_repo)


@pytest.fixture
async def forge(site, connect):
    return await connect(site.url, site.environ)


async def failure(forge, kind=TransientError, **changes):
    with pytest.raises(kind) as raised:
        await forge.propose(proposal(**changes))
    return raised.value


async def test_a_token_that_the_server_quotes_is_not_shown(github, forge):
    github.fail_next("repos/get", 401, f"Bad credentials:\nBearer {github.token}")

    error = await failure(forge, InputError)

    assert error.code == "forge_unauthorized"
    assert "GITHUB_TOKEN: Bad credentials: Bearer …" in error.message
    assert github.token not in error.message


@pytest.mark.parametrize(
    ("status", "message", "headers", "wait"),
    [
        (403, "Slow down", {"Retry-After": "17"}, 17),
        (429, "Slow down", {"Retry-After": "0"}, 1),
        (429, "Slow down", {"Retry-After": "999999"}, MAX_WAIT),
        (429, "Slow down", {"Retry-After": "soon"}, RATE_LIMIT_WAIT),
        (429, "Slow down", {}, RATE_LIMIT_WAIT),
        (403, "You have exceeded a secondary rate limit", {}, RATE_LIMIT_WAIT),
        (503, "Maintenance", {"Retry-After": "5"}, 5),
        (502, "Server Error", {}, None),
    ],
)
async def test_a_busy_forge_is_asked_once_and_its_wait_is_passed_on(github, forge, status, message, headers, wait):
    github.fail_next("pulls/create", status, message, headers=headers)

    error = await failure(forge)

    assert (error.code, error.retry_after) == ("forge_unavailable", wait)
    assert message in error.message
    assert github.calls["pulls/create"] == 1


async def test_a_wait_may_be_given_as_a_moment(github, forge):
    github.fail_next("repos/get", 429, headers={"Retry-After": email.utils.formatdate(time.time() + 1200, usegmt=True)})

    assert 1140 < (await failure(forge)).retry_after <= 1200


async def test_a_repeat_after_a_lost_reply_finds_the_one_pull_request(github, site, forge):
    github.drop_next_reply("pulls/create")
    await failure(forge)

    pull = await forge.propose(proposal())

    assert (pull.number, github.calls["pulls/create"]) == (1, 1)
    assert site.pulls() == [("Fix it", "Why.", False, "open")]


@pytest.mark.parametrize("operation", ["pulls/update", "graphql"])
async def test_a_repeat_finishes_an_update_whose_reply_was_lost(github, site, forge, operation):
    await forge.propose(proposal(draft=True))
    github.drop_next_reply(operation)
    await failure(forge, title="Ready")

    await forge.propose(proposal(title="Ready"))

    assert site.pulls() == [("Ready", "Why.", False, "open")]
    assert (github.calls["pulls/update"], github.calls["graphql"]) == (1, 1)


async def test_a_repository_without_drafts_gets_an_ordinary_pull_request(github, site, forge):
    github.drafts_supported = False

    assert [(await forge.propose(proposal(draft=True))).draft for _ in range(2)] == [False, False]
    assert site.pulls() == [("Fix it", "Why.", False, "open")]


async def test_a_token_without_any_right_to_pull_requests_is_refused_before_any_work(github, forge):
    del github.permissions["pull_requests"]

    with pytest.raises(InputError, match=r"GITHUB_TOKEN.*needs.*Pull requests"):
        await forge.check_access()


async def test_a_redirect_to_another_origin_is_not_followed(github, forge):
    with socket.create_server(("127.0.0.1", 0)) as other:
        other.setblocking(False)
        github.fail_next("repos/get", 301, headers={"Location": f"http://127.0.0.1:{other.getsockname()[1]}/"})

        error = await failure(forge, InputError)

        with pytest.raises(BlockingIOError):
            other.accept()
    assert "no token is sent. Correct GITHUB_API_URL" in error.message


async def test_endless_redirects_name_the_setting(github, forge):
    github.fail_next("repos/get", 301, headers={"Location": f"{github.api_url}/repos/team/project"}, times=20)

    assert "without end. Correct GITHUB_API_URL" in (await failure(forge, InputError)).message


async def test_a_forge_that_is_down_may_be_tried_again(connect):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"

        error = await failure(await connect(f"{url}/team/project", {"GITEA_URL": url, "GITEA_TOKEN": "token"}))

    assert f"Gitea at {url}/api/v1 is not available" in error.message
