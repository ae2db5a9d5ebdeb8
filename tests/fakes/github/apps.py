"""One App at a time: its registration, its installation and its tokens."""

import json
import re
import secrets
import time
from urllib.parse import parse_qsl, urlencode

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.fakes.github import shapes
from tests.fakes.github.access import grants
from tests.fakes.github.manifests import manifest_problems
from tests.fakes.github.records import OWNER, App, Hook, Installation, Refusal, Token, User, timestamp

NAME = "Overnight Test"
PERMISSIONS = {
    "actions": "read",
    "checks": "write",
    "contents": "write",
    "issues": "write",
    "pull_requests": "write",
    "statuses": "write",
}
EVENTS = (
    *("issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment"),
    *("check_run", "check_suite", "status", "push", "repository"),
)
CODE_SECONDS = 3600
SUSPENDED = "This installation has been suspended"


class Apps:
    def __init__(self):
        super().__init__()
        self.app = None
        self.minted = []
        self.token_seconds = 3600
        self._codes = {}

    def create_app(self, hook_url=None, *, permissions=PERMISSIONS, events=EVENTS, callback_urls=()):
        """An App installed on all present and future repositories. Returns the environment that names it."""
        with self.lock:
            app = self._register(NAME, permissions, Hook(hook_url, secrets.token_hex(20), list(events)))
            app.callback_urls = list(callback_urls)
            self.install()
        return {
            "GITHUB_URL": self.url,
            "GITHUB_API_URL": self.api_url,
            "OVERNIGHT_GITHUB_APP_ID": str(app.id),
            "OVERNIGHT_GITHUB_APP_KEY": _pem(app.key),
            "OVERNIGHT_GITHUB_WEBHOOK_SECRET": app.hook.secret,
        }

    def install(self):
        """On all present and future repositories. Returns the installation's id, which is new each time."""
        with self.lock:
            self.app.installation = Installation()
            self._emit_installation("created")
            return self.app.installation.id

    def uninstall(self):
        with self.lock:
            self._emit_installation("deleted")
            self.app.installation = None

    def suspend(self):
        with self.lock:
            self.app.installation.suspended_at = timestamp()
            self._emit_installation("suspend")

    def unsuspend(self):
        with self.lock:
            self.app.installation.suspended_at = None
            self._emit_installation("unsuspend")

    def remove_from_installation(self, repo):
        """`repo` is a repository or its name."""
        with self.lock:
            repo = self.repo(repo) if isinstance(repo, str) else repo
            self.app.installation.removed.append(repo)
            self._emit_selection("removed", repo)

    def apps_create_from_manifest(self, code, **_):
        app, expires = self._codes.pop(code, (None, 0))
        if time.time() > expires:
            raise Refusal(404, "Not Found")
        hidden = {"client_secret": app.client_secret, "webhook_secret": app.hook.secret, "pem": _pem(app.key)}
        return 201, shapes.app(app, self.url) | hidden

    def apps_get_authenticated(self, **_):
        return 200, shapes.app(self.app, self.url) | {"installations_count": int(bool(self.app.installation))}

    def apps_list_installations(self, **_):
        return 200, [shapes.installation(self.app, self.url)] if self.app.installation else []

    def apps_get_repo_installation(self, repo, **_):
        if not self.app.reaches(repo):
            raise Refusal(404, "Not Found")
        return 200, shapes.installation(self.app, self.url)

    def apps_create_installation_access_token(self, installation_id, body, **_):
        app, body = self.app, body or {}
        if not app.installation or app.installation.id != int(installation_id):
            raise Refusal(404, "Not Found")
        if app.installation.suspended_at:
            raise Refusal(403, SUSPENDED)
        permissions = body.get("permissions") or app.permissions
        if not all(grants(app.permissions, name, level) for name, level in permissions.items()):
            raise Refusal(422, "The permissions requested are not granted to this installation.")
        repos = self._narrow(body.get("repositories", []), body.get("repository_ids", []))
        token = Token(
            token=f"ghs_{app.id}_" + ".".join(secrets.token_urlsafe(size) for size in (27, 240, 64)),
            repositories=[repo.name for repo in repos] or None,
            repository_ids=[repo.id for repo in repos] or None,
            permissions=permissions | {"metadata": "read"},
            expires=int(time.time() + self.token_seconds),
            installation=app.installation,
        )
        self.minted.append(token)
        return 201, {
            "token": token.token,
            "expires_at": timestamp(token.expires),
            "permissions": token.permissions,
            "repository_selection": "selected" if repos or app.installation.removed else "all",
            "repositories": [shapes.repository(repo) for repo in repos] or None,
        }

    def apps_revoke_installation_access_token(self, caller, **_):
        caller.token.revoked = True
        return 204, None

    def apps_list_repos_accessible_to_installation(self, caller, **_):
        repos = [self._repo_for(caller, repo) for repo in self.repos if caller.sees(repo)]
        return 200, {"total_count": len(repos), "repositories": repos}

    def _narrow(self, names, ids):
        reached = [repo for repo in self.repos if self.app.reaches(repo)]
        known = {key: repo for repo in reached for key in (repo.id, repo.name.lower())}
        wanted = [*map(str.lower, names), *ids]
        if not known.keys() >= set(wanted):
            message = "There is at least one repository that does not exist or is not accessible to the installation."
            raise Refusal(422, message)
        return list(dict.fromkeys(known[key] for key in wanted))

    def _submit_manifest(self, request, organization):
        """The form, and the person's click on the page that follows it."""
        form = dict(parse_qsl(request.body.decode()))
        try:
            manifest = json.loads(form["manifest"])
        except (KeyError, ValueError):
            manifest = None
        if problems := manifest_problems(manifest):
            return 422, {"Content-Type": "text/plain"}, "\n".join(problems).encode()
        wish = manifest.get("hook_attributes", {})
        secret = secrets.token_hex(20) if wish else None
        hook = Hook(wish.get("url"), secret, manifest.get("default_events", []), wish.get("active", True))
        app = self._register(manifest.get("name") or NAME, manifest.get("default_permissions", {}), hook)
        app.manifest, app.owner = manifest, organization or OWNER
        app.callback_urls = manifest.get("callback_urls", [])
        code, state = secrets.token_hex(20), request.query.get("state", form.get("state"))
        self._codes[code] = app, time.time() + CODE_SECONDS
        back = manifest["redirect_url"]
        query = urlencode({"code": code} | ({"state": state} if state else {}))
        return 302, {"Location": f"{back}{'&' if '?' in back else '?'}{query}"}, b""

    def _register(self, name, permissions, hook):
        slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
        bot = self.users.setdefault(f"{slug}[bot]", User(f"{slug}[bot]", type="Bot"))
        key = rsa.generate_private_key(65537, 2048)
        self.app = App(name, slug, {"metadata": "read"} | permissions, hook, bot, key)
        self._ping(hook, ("integration", self.app.id))
        return self.app

    def _emit_installation(self, action):
        shape = shapes.installation(self.app, self.url)
        if self.app.installation.suspended_at:
            shape["suspended_by"] = shapes.user(self.admin)
        repos = [shapes.repository(repo) for repo in self.repos if self.app.reaches(repo)]
        listed = {"repositories": repos} if action in ("created", "deleted") else {}
        self._emit("installation", action, None, self.admin, installation=shape, **listed)

    def _emit_selection(self, action, repo):
        shape = shapes.installation(self.app, self.url)
        objects = {"installation": shape, "repository_selection": shape["repository_selection"]}
        objects[f"repositories_{action}"] = [shapes.repository(repo)]
        self._emit("installation_repositories", action, None, self.admin, **objects)


def _pem(key):
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()
