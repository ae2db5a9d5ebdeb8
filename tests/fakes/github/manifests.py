"""What GitHub's form refuses in an App's manifest."""

import ipaddress
from urllib.parse import urlsplit

from tests.fakes.github.access import EVENT_NEEDS, grants
from tests.fakes.github.description import operations

NAME_LIMIT = 34
CALLBACK_LIMIT = 10
FIELDS = {
    "name": str,
    "url": str,
    "description": str,
    "hook_attributes": dict,
    "redirect_url": str,
    "callback_urls": list,
    "setup_url": str,
    "setup_on_update": bool,
    "public": bool,
    "default_events": list,
    "default_permissions": dict,
    "request_oauth_on_install": bool,
}


def manifest_problems(manifest):
    if not isinstance(manifest, dict):
        return ["The manifest must be a JSON object"]
    if wrong := [name for name, value in manifest.items() if not isinstance(value, FIELDS.get(name, ()))]:
        return [f"{name} is not a permitted key, or has the wrong type" for name in wrong]
    urls = {"url", "redirect_url"} | (manifest.keys() & {"setup_url"})
    problems = [f"{name} must be a valid URL" for name in sorted(urls) if not _host(manifest.get(name))]
    callbacks = manifest.get("callback_urls", [])
    if len(callbacks) > CALLBACK_LIMIT or not all(map(_host, callbacks)):
        problems.append(f"callback_urls must be at most {CALLBACK_LIMIT} valid URLs")
    if len(manifest.get("name", "")) > NAME_LIMIT:
        problems.append(f"Name cannot be longer than {NAME_LIMIT} characters")
    permissions, events = manifest.get("default_permissions", {}), manifest.get("default_events", [])
    minting = operations()["apps/create-installation-access-token"]
    problems += minting.request_problems({}, {}, {"permissions": permissions})
    for event in events:
        if event not in EVENT_NEEDS:
            problems.append(f"Default events unsupported: {event}")
        elif not grants(permissions, EVENT_NEEDS[event], "read"):
            problems.append(f"Default events are not supported by permissions: {event}")
    if events or "hook_attributes" in manifest:
        problems += _hook_problems(manifest.get("hook_attributes", {}))
    return problems


def _hook_problems(hook):
    problems = [f"hook_attributes.{name} is not a permitted key" for name in hook.keys() - {"url", "active"}]
    if not (host := _host(hook.get("url"))):
        problems.append("Hook url cannot be blank")
    elif not _is_reachable(host):
        problems.append(f"Hook url is not supported because it isn't reachable over the public Internet ({host})")
    return problems


def _host(url):
    parts = urlsplit(url if isinstance(url, str) else "")
    return parts.hostname if parts.scheme in ("http", "https") else None


def _is_reachable(host):
    """GitHub refuses 127.0.0.1 too, but tests have no other address."""
    try:
        return host == "127.0.0.1" or ipaddress.ip_address(host).is_global
    except ValueError:
        return host.rpartition(".")[2] != "localhost"
