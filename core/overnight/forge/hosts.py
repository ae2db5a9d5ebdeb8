"""Which configured forge, if any, a repository's URL belongs to."""

import re
from dataclasses import dataclass
from typing import Literal

import httpx2
from pydantic import SecretStr

from overnight.errors import InputError
from overnight.forge import gitea, github
from overnight.forge.rest import Api, origin
from overnight.settings import Connections, variable

# Narrower than a URL may be, so that git cannot read another host out of it than we do.
_USER = r"(?:[\w.+~:%-]+@)?"
_HOST = r"(?P<host>[\w.-]+|\[[0-9a-f:]+\])"
_FLAGS = re.ASCII | re.IGNORECASE
_HTTP = re.compile(rf"(?P<scheme>https?)://{_USER}{_HOST}(?::(?P<port>\d{{1,5}}))?(?P<path>/.*)", _FLAGS)
_SSH = re.compile(rf"(?:ssh|git\+ssh)://{_USER}{_HOST}(?::\d+)?(?P<path>/.*)", _FLAGS)
_SCP = re.compile(rf"(?:[\w.+-]+@)?{_HOST}:(?!//)(?P<path>.*)", _FLAGS)
_REPOSITORY = re.compile(r"/?(?P<name>\w[\w.-]*/(?!\.+(?:git)?/?$)[\w.-]+?)(?:\.git)?/?", re.ASCII)

_PULL = re.compile(r"(?P<repository>https?://\S+?)/pulls?/(?P<number>\d{1,9})(?:[/?#]\S*)?", _FLAGS)

ForgeKind = Literal["github", "gitea"]


@dataclass(frozen=True)
class Site:
    kind: ForgeKind
    address: str
    url: httpx2.URL
    api: Api

    @property
    def has_token(self) -> bool:
        return bool(self.api.token.value)


@dataclass(frozen=True)
class Hosted:
    site: Site
    name: str
    over_http: bool

    @property
    def web_url(self) -> str:
        return f"{self.site.address}/{self.name}.git"


def hosted(repo_url: str, settings: Connections) -> Hosted | None:
    found = [
        Hosted(site, name, _HTTP.fullmatch(repo_url) is not None)
        for site in sites(settings)
        if (name := _repository(repo_url, site))
    ]
    return max(found, key=lambda each: each.site.has_token, default=None)


def split_pull_url(url: str) -> tuple[str, int]:
    """Its repository's URL, and its number."""
    if not (found := _PULL.fullmatch(url.strip())):
        raise InputError("pr_resolution_failed", "A pull request's URL looks like https://HOST/OWNER/NAME/pull/12.")
    return found["repository"], int(found["number"])


def forge_hosts(settings: Connections) -> frozenset[str]:
    return frozenset(site.url.host for site in sites(settings))


def sites(settings: Connections) -> list[Site]:
    """GitHub comes first."""
    if settings.github_api_url:
        _parse("github_api_url", settings.github_api_url)
    address, url = settings.github_url, _parse("github_url", settings.github_url)
    found = [Site("github", address, url, github.api(address, settings.github_api_url, _text(settings.github_token)))]
    if other := settings.gitea_url:
        found.append(Site("gitea", other, _parse("gitea_url", other), gitea.api(other, _text(settings.gitea_token))))
    return found


def _text(token: SecretStr | None) -> str:
    return token.get_secret_value() if token else ""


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


def _repository(repo_url: str, site: Site) -> str | None:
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
