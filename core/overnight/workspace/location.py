"""Where a repository is: a folder on this machine, or a git remote."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from overnight.errors import InputError

_PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418}
_SCP_STYLE = re.compile(r"(?:\w[\w.+-]*@)?(?P<host>\w[\w.-]*):(?!//|:)\S+")
_WITHOUT_SCHEME = re.compile(r"\w[\w-]*(\.[\w-]+)+/[^/\s]+/\S+")
_CONTROL = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
_TOKEN_LENGTH = 32


@dataclass(frozen=True)
class Location:
    url: str
    """An absolute path when `host` is None."""
    host: str | None = None
    port: int = 0

    @property
    def is_local(self) -> bool:
        return self.host is None

    @property
    def identity(self) -> str:
        """The same however the address is written: by SSH or HTTPS, in any case, with or without `.git`."""
        if self.host is None:
            return self.url
        parts = urlsplit(self.url)
        is_scp = "://" not in self.url
        path = (self.url.partition(":")[2] if is_scp else parts.path).strip("/").lower().removesuffix(".git")
        port = "" if self.port in _PORTS.values() else f":{self.port}"
        return f"{self.host}{port}/{path}"

    @property
    def display(self) -> str:
        """Without the scheme, as the API's `repoUrl` has it."""
        return self.url.split("://", 1)[-1].removesuffix(".git") if self.host else self.url


def is_remote(text: str) -> bool:
    """Whether it is meant as an address, well formed or not, rather than as a path."""
    return "://" in text or bool(_SCP_STYLE.fullmatch(text) or _WITHOUT_SCHEME.fullmatch(text))


def locate(text: str) -> Location:
    text = text.strip()
    if text.lower().startswith("file://"):
        text = unquote(text[len("file://") :])
    if not text or _CONTROL.search(text):
        raise _invalid("The repository's address is empty or has control characters.")
    if text.startswith("/"):
        return Location(str(Path(text).resolve()))
    if _WITHOUT_SCHEME.fullmatch(text):
        text = f"https://{text}"
    if scp := _SCP_STYLE.fullmatch(text):
        return Location(text, scp["host"].lower(), _PORTS["ssh"])
    return _locate_url(text)


def _locate_url(text: str) -> Location:
    try:
        parts = urlsplit(text)
        port = parts.port
    except ValueError:
        raise _invalid("The repository's URL has a malformed host or port.") from None
    if parts.password is not None or len(parts.username or "") >= _TOKEN_LENGTH:
        raise InputError(
            "validation_error",
            "The repository's URL holds a password or token, which would be stored and shown with the run. "
            "Take it out, and set GITHUB_TOKEN or GITEA_TOKEN, or use a git credential helper.",
        )
    if parts.scheme not in _PORTS or not parts.hostname or parts.hostname.startswith("-"):
        raise _invalid(f"{text!r} is not a repository's address.")
    return Location(parts._replace(path=parts.path.rstrip("/")).geturl(), parts.hostname, port or _PORTS[parts.scheme])


def _invalid(cause: str) -> InputError:
    return InputError("validation_error", f"{cause} Give an absolute path, or an https, ssh or git URL.")
