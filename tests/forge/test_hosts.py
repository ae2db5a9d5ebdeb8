"""Which URL gets which token. Nothing here connects to anything."""

import base64

import pytest

from overnight.errors import InputError
from overnight.forge.access import check_token
from overnight.forge.gitea import Gitea
from overnight.forge.github import GitHub, rest_url
from overnight.forge.graphql import graphql_url
from overnight.forge.hosts import forge_hosts, hosted, sites
from overnight.settings import Connections

WITHOUT_TOKENS = {"GITEA_URL": "http://git.example:3000/gitea"}
WITH_TOKENS = WITHOUT_TOKENS | {"GITHUB_TOKEN": "hub", "GITEA_TOKEN": "tea"}


@pytest.mark.parametrize(
    ("url", "kind", "token_for_git"),
    [
        ("https://github.com/team/project", GitHub, "hub"),
        ("https://me@GitHub.com:443/team/project.js.git/", GitHub, "hub"),
        ("git@github.com:team/project.git", GitHub, None),
        ("ssh://git@ssh.github.com:443/team/project.git", GitHub, None),
        ("http://git.example:3000/gitea/team/project.git", Gitea, "tea"),
        ("ssh://git@git.example:2222/team/project.git", Gitea, None),
    ],
)
async def test_a_url_on_a_forge_gets_that_forges_token(url, kind, token_for_git, forges):
    forge = await forges(WITH_TOKENS).open(url)
    header = await forge.git_authorization()

    assert type(forge) is kind
    assert (header and base64.b64decode(header.removeprefix("Basic ")).decode().partition(":")[2]) == token_for_git
    assert await forges(WITHOUT_TOKENS).open(url) is None
    assert f"Set {kind.__name__.upper()}_TOKEN" in await forges(WITHOUT_TOKENS).lack(url)


@pytest.mark.parametrize(
    "url",
    [
        "/srv/github.com/team/project",
        "http://github.com/team/project",
        "git://github.com/team/project",
        "https://github.com:8443/team/project",
        "https://github.com.other.example/team/project",
        "https://github.com@other.example/team/project",
        "https://other.example\\@github.com/team/project",
        "https://other.example#@github.com/team/project",
        "git@other.example:team/project",
        "https://github.com/team",
        "https://github.com/team/..",
        "https://github.com/../project",
        "https://github.com/team/project/tree/main",
        "https://github.com/team/project?tab=readme",
        "http://git.example:3000/team/project",
        "http://git.example:3000/gitea-old/team/project",
        "http://git.example/gitea/team/project",
    ],
)
def test_any_other_url_is_plain_git(url):
    assert hosted(url, Connections(gitea_url=WITHOUT_TOKENS["GITEA_URL"], github_token="hub")) is None


def test_an_enterprise_token_is_not_for_the_public_github():
    settings = Connections(github_url="https://code.example", github_token="hub")

    assert hosted("https://github.com/team/project", settings) is None
    assert hosted("https://code.example/team/project", settings).site.kind == "github"
    assert forge_hosts(settings) == {"code.example"}
    assert forge_hosts(Connections(gitea_url="http://git.example:3000")) == {"github.com", "git.example"}


@pytest.mark.parametrize(
    ("web", "rest", "graphql"),
    [
        ("https://github.com", "https://api.github.com", "https://api.github.com/graphql"),
        ("https://team.ghe.com", "https://api.team.ghe.com", "https://api.team.ghe.com/graphql"),
        ("https://code.example", "https://code.example/api/v3", "https://code.example/api/graphql"),
    ],
)
def test_each_kind_of_github_has_its_own_api_address(web, rest, graphql):
    assert (rest_url(web), graphql_url(rest)) == (rest, graphql)


@pytest.mark.parametrize("key", ["github_url", "github_api_url", "gitea_url"])
@pytest.mark.parametrize("address", ["https://me:secret@a.example", "https://a.example:99999", "https://a.example?b"])
def test_a_malformed_address_is_named_but_not_shown(key, address):
    with pytest.raises(InputError, match=f"{key.upper()} must look like") as raised:
        hosted("https://a.example/team/project", Connections(**{key: address}))

    assert "secret" not in raised.value.message


async def test_a_forge_is_asked_whether_it_knows_the_token(gitea):
    await check_token(sites(Connections(gitea_url=gitea.url, gitea_token=gitea.token))[1])
    with pytest.raises(InputError, match="GITEA_TOKEN"):
        await check_token(sites(Connections(gitea_url=gitea.url, gitea_token="0" * 40))[1])
