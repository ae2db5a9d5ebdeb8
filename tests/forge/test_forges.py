"""What holds on every forge."""

import asyncio

import pytest

from overnight.errors import InputError, OvernightError, TransientError
from overnight.forge.markdown import BODY_LIMIT, CLIPPED, TITLE_LIMIT, mark
from tests.fixtures.repos import git
from tests.forge.sites import BRANCH, GiteaSite, GitHubSite, proposal


@pytest.fixture(params=["github", "gitea"])
def site(request, make_repo):
    kind = {"github": GitHubSite, "gitea": GiteaSite}[request.param]
    return kind(request.getfixturevalue(request.param), make_repo)


@pytest.fixture
async def forge(site, connect):
    return await connect(site.url, site.environ)


async def test_a_branch_pushed_with_the_forges_header_gets_a_pull_request(site, forge):
    await forge.check_access()
    header = f"http.extraHeader=Authorization: {await forge.git_authorization()}"
    git(site.local, "-c", header, "push", site.url, "HEAD:refs/heads/overnight/größe#1+2")

    pull = await forge.propose(proposal(head="overnight/größe#1+2", body="Größe 🌙"))

    assert (pull.number, pull.state, pull.draft) == (1, "open", False)
    assert pull.url.startswith(site.url.removesuffix(".git"))
    assert await forge.propose(proposal(head="overnight/größe#1+2", body="Größe 🌙")) == pull
    assert site.pulls() == [("Fix it", "Größe 🌙", False, "open")]


async def test_proposing_again_updates_the_text_and_the_draft_state_both_ways(site, forge):
    for title, body, draft in [("First", "a", True), ("Second", "", False), ("Third", "c", True)]:
        pull = await forge.propose(proposal(title=title, body=body, draft=draft))

        assert (pull.number, pull.draft) == (1, draft)
        assert site.pulls() == [(title, body, draft, "open")]


@pytest.mark.parametrize("owner", ["agent", "project"])
async def test_what_people_add_below_our_description_stays(site, forge, owner):
    own = mark(f"{owner}=an-id")
    await forge.propose(proposal(body=f"First\n\n{own}\n\nTheirs"))

    await forge.propose(proposal(body=f"Second\n\n{own}", was_draft=False, owner=owner))

    assert site.pulls() == [("Fix it", f"Second\n\n{own}\n\nTheirs", False, "open")]


async def test_each_branch_finds_its_own_pull_request_among_many(site, forge):
    others = [f"{BRANCH}{number}" for number in range(4)]
    site.push(*others)

    first = [await forge.propose(proposal(head=head)) for head in [BRANCH, *others]]
    site.close(1)

    assert [pull.number for pull in first] == [1, 2, 3, 4, 5]
    assert [(await forge.propose(proposal(head=head))).number for head in (BRANCH, others[0])] == [1, 2]
    assert len(site.pulls()) == 5


@pytest.mark.parametrize(("action", "state"), [("close", "closed"), ("merge", "merged")])
async def test_a_pull_request_that_a_person_ended_is_left_alone(site, forge, action, state):
    first = await forge.propose(proposal())
    getattr(site, action)(first.number)

    again = await forge.propose(proposal(title="Changed", body="Changed", draft=True))

    assert (again.number, again.url, again.state) == (first.number, first.url, state)
    assert site.pulls() == [("Fix it", "Why.", False, "closed")]


async def test_an_oversized_title_and_body_are_cut_to_fit(site, forge):
    await forge.propose(proposal(title="Fix\0 " + "é" * 400 + "\nmore", body="\ud800\0" + "🌙" * 70_000, draft=True))
    await forge.propose(proposal(title="é" * 400, body="🌙" * 70_000, draft=True))

    [(title, body, draft, _)] = site.pulls()
    assert (title, draft) == ("é" * (TITLE_LIMIT - 1) + "…", True)
    assert body.endswith(f"🌙\n\n{CLIPPED}")
    assert BODY_LIMIT - 10 < len(body.encode()) <= BODY_LIMIT


async def test_long_text_in_any_script_arrives_whole(site, forge):
    for shift in range(13):
        body = "a" * shift + "🌙é語" * 3000

        await forge.propose(proposal(body=body))

        assert set(site.pulls()[0][1]) == set(body)


async def test_a_blank_title_becomes_the_branchs_name(site, forge):
    await forge.propose(proposal(title=" \n"))

    assert site.pulls()[0][0] == BRANCH


async def test_a_repository_that_has_moved_keeps_its_one_pull_request(site, forge):
    await forge.propose(proposal())
    site.rename()

    await forge.check_access()
    await forge.propose(proposal(title="After"))

    assert site.pulls() == [("After", "Why.", False, "open")]


async def test_an_ssh_remote_gets_pull_requests_and_no_token_for_git(site, connect):
    forge = await connect("git@127.0.0.1:" + "/".join(site.url.split("/")[-2:]), site.environ)

    await forge.propose(proposal())

    assert await forge.git_authorization() is None
    assert len(site.pulls()) == 1


async def test_an_unknown_base_is_refused_for_good(forge):
    with pytest.raises(OvernightError, match=r"base invalid|no branch release/1") as raised:
        await forge.propose(proposal(base="release/1"))

    assert raised.value.code == "pull_request_refused"
    assert not isinstance(raised.value, TransientError)


async def test_a_wrong_token_is_named_but_not_shown(site, connect):
    forge = await connect(site.url, site.environ | {site.token_variable: "not-the-token"})

    with pytest.raises(InputError, match=f"{site.token_variable}.*{site.permission}") as raised:
        await forge.check_access()

    assert raised.value.code == "forge_unauthorized"
    assert "not-the-token" not in raised.value.message


async def test_an_unknown_repository_names_the_token_that_cannot_see_it(site, connect):
    forge = await connect(site.url.replace(".git", "-gone.git"), site.environ)

    with pytest.raises(InputError, match=f"-gone that {site.token_variable} can see.*{site.permission}"):
        await forge.check_access()


async def test_someone_who_cannot_push_is_refused_before_any_work(site, connect):
    with pytest.raises(InputError, match=f"{site.token_variable}.*not push"):
        await (await connect(site.url, site.reader_environ())).check_access()


async def test_a_read_only_token_is_told_the_permission_it_lacks(site, connect):
    with pytest.raises(InputError, match=f"{site.token_variable}.*needs.*{site.permission}"):
        await (await connect(site.url, site.read_only_environ())).propose(proposal())

    assert site.pulls() == []


async def test_an_archived_repository_is_refused_before_any_work(site, forge):
    site.archive()

    with pytest.raises(InputError, match="is archived"):
        await forge.check_access()


async def test_two_at_once_leave_one_pull_request_open(site, connect):
    forges = [await connect(site.url, site.environ) for _ in range(2)]

    first, second = await asyncio.gather(*(forge.propose(proposal()) for forge in forges))

    assert first == second == await forges[0].propose(proposal())
    assert [state for *_, state in site.pulls()] in (["open"], ["open", "closed"])
