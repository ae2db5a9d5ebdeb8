"""Which configured forge, if any, a repository's URL belongs to."""

import re
from dataclasses import dataclass
from typing import Literal

import httpx2
from pydantic import SecretStr

from overnight.closing import closing
from overnight.errors import InputError
from overnight.forge import gitea, github
from overnight.forge.rest import Client, origin
from overnight.forge.types import Forge
from overnight.schema import Schema
from overnight.settings import Connections, variable

# Narrower than a URL may be, so that git cannot read another host out of it than we do.
_USER = r"(?:[\w.+~:%-]+@)?"
_HOST = r"(?P<host>[\w.-]+|\[[0-9a-f:]+\])"
_FLAGS = re.ASCII | re.IGNORECASE
_HTTP = re.compile(rf"(?P<scheme>https?)://{_USER}{_HOST}(?::(?P<port>\d{{1,5}}))?(?P<path>/.*)", _FLAGS)
_SSH = re.compile(rf"(?:ssh|git\+ssh)://{_USER}{_HOST}(?::\d+)?(?P<path>/.*)", _FLAGS)
_SCP = re.compile(rf"(?:[\w.+-]+@)?{_HOST}:(?!//)(?P<path>.*)", _FLAGS)
_REPOSITORY = re.compile(r"/?(?P<name>\w[\w.-]*/(?!\.+(?:git)?/?$)[\w.-]+?)(?:\.git)?/?", re.ASCII)

_Kind = Literal["github", "gitea"]


@dataclass(frozen=True)
class _Site:
    kind: _Kind
    address: str
    url: httpx2.URL
    token: str | None


def open_forge(repo_url: str, settings: Connections) -> Forge | None:
    """None means plain git: the branch is pushed, and no pull request can be opened."""
    for site in _sites(settings):
        if site.token and (name := _repository(repo_url, site)):
            over_http = _HTTP.fullmatch(repo_url) is not None
            if site.kind == "gitea":
                return gitea.Gitea(gitea.api(site.address, site.token), name, git_over_http=over_http)
            api = github.api(site.address, settings.github_api_url, site.token)
            return github.GitHub(api, name, git_over_http=over_http)
    return None


def missing_token(repo_url: str, settings: Connections) -> str | None:
    """The variable to set, when that is all that keeps this repository from getting pull requests."""
    sites = [site for site in _sites(settings) if _repository(repo_url, site)]
    if not sites or any(site.token for site in sites):
        return None
    return variable(f"{sites[0].kind}_token")


async def check_forges(settings: Connections) -> list[str]:
    """That each forge with a token answers, and knows the token. Returns their addresses."""
    reached = []
    for site in _sites(settings):
        if not site.token:
            continue
        if site.kind == "gitea":
            api, path = gitea.api(site.address, site.token), "/version"
        else:
            api, path = github.api(site.address, settings.github_api_url, site.token), "/meta"
        async with closing(Client(api, "any repository")) as client:
            await client.call(Schema, "GET", path)
        reached.append(site.address)
    return reached


def forge_hosts(settings: Connections) -> frozenset[str]:
    return frozenset(site.url.host for site in _sites(settings))


def _sites(settings: Connections) -> list[_Site]:
    if settings.github_api_url:
        _parse("github_api_url", settings.github_api_url)
    configured: list[tuple[_Kind, str | None, SecretStr | None]] = [
        ("github", settings.github_url, settings.github_token),
        ("gitea", settings.gitea_url, settings.gitea_token),
    ]
    return [
        _Site(kind, address, _parse(f"{kind}_url", address), token.get_secret_value() if token else None)
        for kind, address, token in configured
        if address
    ]


def _parse(key: str, address: str) -> httpx2.URL:
    try:
        url = httpx2.URL(address)
        if url.host and (url.port or 0) < 2**16 and not (url.userinfo or url.query or url.fragment):
            return url
    except (httpx2.InvalidURL, UnicodeError):
        pass
    raise InputError(
        "invalid_setting", f"{variable(key)} must look like https://HOST[:PORT][/PATH], with no user name or password."
    )


def _repository(repo_url: str, site: _Site) -> str | None:
    """`owner/name`, if the URL is that of a repository on the site."""
    if web := _HTTP.fullmatch(repo_url):
        scheme = web["scheme"].lower()
        port = int(web["port"] or (443 if scheme == "https" else 80))
        root = site.url.path.rstrip("/") + "/"
        if (scheme, _host(web), port) != origin(site.url) or not web["path"].startswith(root):
            return None
        path = web["path"][len(root) - 1 :]
    elif ssh := _SSH.fullmatch(repo_url) or _SCP.fullmatch(repo_url):
        # GitHub offers ssh.github.com to those whose firewall blocks port 22.
        if _host(ssh) not in (site.url.host, f"ssh.{site.url.host}"):
            return None
        path = ssh["path"]
    else:
        return None
    return found["name"] if (found := _REPOSITORY.fullmatch(path)) else None


def _host(url: re.Match[str]) -> str:
    return url["host"].lower().strip("[]")
