"""The variables and settings files that commands find in a sandbox."""

import json
from collections import defaultdict
from collections.abc import Mapping
from string import Template
from typing import Any
from xml.sax.saxutils import escape

from overnight.sandbox.hosts import Endpoint
from overnight.sandbox.mirrors import Mirrors
from overnight.sandbox.types import HOME, JOURNAL, WORKSPACE
from overnight.settings import Settings

PROXY_PORT = 31280
_PROXY = f"http://127.0.0.1:{PROXY_PORT}"
_DIRECT = "localhost,127.0.0.1,::1,0.0.0.0,.localhost,sandbox"
# Not JAVA_TOOL_OPTIONS, which every JVM announces on standard error, spoiling tests that read it.
_JAVA_PROXY = " ".join(f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={PROXY_PORT}" for s in ("http", "https"))
_NO_EDITOR = "echo 'There is no editor here. Use -m or --no-edit, or set GIT_EDITOR=true.' >&2; false"
_NPMRC = "/etc/npmrc"
_CA_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT"),
    *("GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "NPM_CONFIG_CAFILE", "CONDA_SSL_VERIFY", "AWS_CA_BUNDLE"),
)
_MEGABYTE = 1024 * 1024

USER_PATH = (f"{HOME}/.local/bin", f"{HOME}/.cargo/bin", f"{HOME}/go/bin")
VARIABLES = {
    "HOME": HOME,
    "USER": "agent",
    "LOGNAME": "agent",
    "SHELL": "/bin/bash",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "CI": "true",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "false",
    "GIT_EDITOR": _NO_EDITOR,
    "GIT_MERGE_AUTOEDIT": "no",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "PIP_NO_INPUT": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
    "NPM_CONFIG_GLOBALCONFIG": _NPMRC,
    # uv's own list of authorities lacks those that the host has added.
    "UV_NATIVE_TLS": "1",
    **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), _PROXY),
    **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), _PROXY),
    **dict.fromkeys(("no_proxy", "NO_PROXY"), _DIRECT),
    **dict.fromkeys(("MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS"), _JAVA_PROXY),
}


def expand(base: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    """As in a shell: `$NAME` is the value so far, or empty. `$$` is a dollar sign."""
    variables = dict(base)
    for name, value in added.items():
        variables[name] = Template(value).safe_substitute(defaultdict(str, variables))
    return variables


def configuration(settings: Settings, epoch: int, *, own_user: bool) -> dict[str, Any]:
    """The arguments of the runner's `configure` that are the same on every back end."""
    limits = {
        "memory": settings.sandbox_memory_mb * _MEGABYTE,
        "processes": settings.sandbox_processes,
        "output": settings.sandbox_output_mb * _MEGABYTE,
        "own_user": own_user,
    }
    return {"epoch": epoch, "workspace": WORKSPACE, "journal": JOURNAL, "limits": limits, "proxy_port": PROXY_PORT}


def authorities(environ: Mapping[str, str]) -> dict[str, str]:
    """The host's variables that name certificate files."""
    return {name: environ[name] for name in _CA_VARIABLES if environ.get(name, "").startswith("/")}


def accounts(user: int) -> dict[str, str]:
    return {
        "/etc/passwd": f"root:x:0:0::/root:/bin/bash\nagent:x:{user}:{user}::{HOME}:/bin/bash\n",
        "/etc/group": f"root:x:0:\nagent:x:{user}:\n",
    }


def tunnels(mirrors: Mirrors) -> list[tuple[int, str]]:
    """Mirrors on the host's loopback, which tools expect on the same port of their own."""
    local = (Endpoint(host, port) for host, port in sorted(mirrors.endpoints()) if host in ("localhost", "127.0.0.1"))
    return [(endpoint.port or 0, str(endpoint)) for endpoint in local]


def settings_files(mirrors: Mirrors) -> dict[str, str]:
    """System-wide files rather than variables, so that a repository's own settings still win."""
    npm = {"prefix": f"{HOME}/.local", "fund": "false", "audit": "false", "update-notifier": "false"} | mirrors.npm
    return {
        "/etc/gitconfig": "[user]\nname = Overnight\nemail = overnight@localhost\n[init]\ndefaultBranch = main\n",
        "/etc/pip.conf": "[global]\n" + _lines(mirrors.pip),
        _NPMRC: _lines(npm),
        # Cargo looks in every folder above the one that it runs in.
        "/.cargo/config.toml": _lines({key: json.dumps(value) for key, value in mirrors.cargo.items()}),
    }


def maven_settings(mirrors: Mirrors) -> str:
    proxies = "".join(
        f"<proxy><id>{scheme}</id><protocol>{scheme}</protocol><host>127.0.0.1</host><port>{PROXY_PORT}</port>"
        "<nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy>"
        for scheme in ("http", "https")
    )
    listed = "".join(
        f"<mirror><id>mirror-{number}</id><mirrorOf>{escape(of)}</mirrorOf><url>{escape(url)}</url></mirror>"
        for number, (of, url) in enumerate(mirrors.maven.items())
    )
    return f"<settings><proxies>{proxies}</proxies><mirrors>{listed}</mirrors></settings>\n"


def _lines(values: Mapping[str, str]) -> str:
    return "".join(f"{key} = {value}\n" for key, value in values.items())
