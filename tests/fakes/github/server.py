"""The fake's front door: routing, credentials, and the faults that tests order."""

import base64
import json
import re
import secrets
import threading
import time
import traceback
from collections import Counter, defaultdict, deque, namedtuple
from urllib.parse import unquote

from tests.fakes.github import git
from tests.fakes.github.access import ANYONE, INSTALLATION, JWT, NEEDS, PERSON, Caller, check_jwt
from tests.fakes.github.apps import PERMISSIONS, SUSPENDED, Apps
from tests.fakes.github.checks import Checks
from tests.fakes.github.issues import Issues
from tests.fakes.github.oauth import OAuth
from tests.fakes.github.paging import paged
from tests.fakes.github.pulls import MUTATION, Pulls
from tests.fakes.github.records import Refusal
from tests.fakes.github.repos import Repos
from tests.fakes.github.reviews import Reviews
from tests.fakes.github.threads import Threads
from tests.fakes.github.transport import Listener
from tests.fakes.github.webhooks import Webhooks

REST = "/api/v3"
GRAPHQL = "/api/graphql"
GIT_PATH = re.compile(r"/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)")
NEW_APP_PATH = re.compile(r"(?:/organizations/([^/]+))?/settings/apps/new")
SIGN_IN = {
    ("GET", "/login/oauth/authorize"): "oauth/authorize",
    ("POST", "/login/oauth/access_token"): "oauth/access-token",
}
TOKEN_PERMISSIONS = PERMISSIONS | {"checks": "read"}
Write = namedtuple("Write", "time operation")


class GitHub(Apps, Checks, Issues, OAuth, Pulls, Repos, Reviews, Threads, Webhooks):
    """Operations are named as in GitHub's description (`pulls/create`), or in `SIGN_IN`, or `graphql`, `fetch`
    or `push`.

    Each is answered by the method of that name. The methods that take `by` are what people do on the site,
    and their callers hold `lock`. Tests may set the attributes.
    """

    def __init__(self, folder, operations):
        super().__init__()
        self._site, self._storage = Listener(self.answer), Listener(self._answer_for_storage)
        self.url, self.storage_url = self._site.url, self._storage.url
        self.api_url = self.url + REST
        self.token = f"github_pat_{secrets.token_hex(20)}"
        self.permissions = dict(TOKEN_PERMISSIONS)
        """The personal token's. Add `"workflows": "write"` to let it push workflow files."""
        self.page_size = 3
        self.operations = operations
        self.requests = []
        self.calls = Counter()
        self.writes = []
        """Every REST call but a GET that had good credentials, refused ones included."""
        self.violations = []
        self.folder = folder
        self.lock = threading.RLock()
        self._faults = defaultdict(deque)
        self._lost_replies = Counter()

    def __enter__(self):
        self._site.start()
        self._storage.start()
        self._start_sending()
        return self

    def __exit__(self, *_):
        self._stop_sending()
        self._site.stop()
        self._storage.stop()

    @property
    def pushes(self):
        """How many were tried, refused ones included."""
        return self.calls["push"]

    def environ(self):
        return {"GITHUB_URL": self.url, "GITHUB_API_URL": self.api_url, "GITHUB_TOKEN": self.token}

    def with_credentials(self, url):
        return url.replace("://", f"://x-access-token:{self.token}@")

    def fail_next(self, operation, status=502, message="Server Error", *, headers=None, times=1):
        self._faults[operation] += [Refusal(status, message, headers=headers)] * times

    def rate_limit_next(self, operation, seconds, *, secondary=False):
        if secondary:
            message, headers = "You have exceeded a secondary rate limit.", {"retry-after": str(seconds)}
        else:
            message = "API rate limit exceeded for user ID 1."
            headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + seconds)}
        self.fail_next(operation, 403, message, headers=headers)

    def drop_next_reply(self, operation):
        """Do what is asked, then hang up."""
        self._lost_replies[operation] += 1

    def answer(self, request):
        """The status, headers and body, or None to hang up."""
        arrived = time.monotonic()
        with self.lock:
            self.requests.append(request)
            try:
                if request.method == "POST" and (form := NEW_APP_PATH.fullmatch(request.path)):
                    return self._submit_manifest(request, form[1])
                if name := SIGN_IN.get((request.method, request.path)):
                    reply = self._sign_in(request, name)
                elif GIT_PATH.fullmatch(request.path):
                    name, reply = self._git(request)
                else:
                    name, reply = self._api(request, arrived)
            except Exception:
                self.violations.append(f"{request.method} {request.path}: {traceback.format_exc()}")
                return 500, {}, b""
            if self._lost_replies[name]:
                self._lost_replies[name] -= 1
                return None
            return reply

    def _begin(self, name):
        self.calls[name] += 1
        if self._faults[name]:
            raise self._faults[name].popleft()

    def _sign_in(self, request, name):
        try:
            self._begin(name)
        except Refusal as refusal:
            return refusal.status, {"Content-Type": "text/plain"} | refusal.headers, refusal.body["message"].encode()
        return getattr(self, re.sub("[/-]", "_", name))(request)

    def _api(self, request, arrived):
        path = request.path.removeprefix(REST)
        if by_id := re.match(r"/repositories/(\d+)", path):
            name = next((repo.full_name for repo in self.repos if repo.id == int(by_id[1])), "no/such")
            path = f"/repos/{name}{path[by_id.end() :]}"
        candidates = [known for known in self.operations.values() if known.method == request.method]
        operation = next((known for known in candidates if known.pattern.fullmatch(path)), None)
        try:
            self._object([] if request.headers["User-Agent"] else ["it has no User-Agent"], request)
            if (request.method, request.path) == ("POST", GRAPHQL):
                status, body, headers = 200, self._graphql(request), {}
            else:
                self._object([] if operation and request.path.startswith(REST) else ["unknown operation"], request)
                values = {name: unquote(value) for name, value in operation.pattern.fullmatch(path).groupdict().items()}
                status, body, headers = self._rest(request, operation, values, arrived)
        except Refusal as refusal:
            status, body, headers = refusal.status, refusal.body, refusal.headers
        if operation and status != 400:
            self.violations += [f"{operation.id}: {problem}" for problem in operation.reply_problems(status, body)]
        headers = {"Content-Type": "application/json; charset=utf-8"} | headers
        content = b"" if body is None else json.dumps(body).encode()
        return operation.id if operation else "graphql", (status, headers, content)

    def _rest(self, request, operation, values, arrived):
        query, needs = request.query, NEEDS[operation.id]
        body = json.loads(request.body) if request.body else None
        self._object(operation.request_problems(values, query, body), request)
        caller = self._admit(request, needs)
        if request.method != "GET":
            self.writes.append(Write(arrived, operation.id))
        self._begin(operation.id)
        url = self.url + request.path
        if "repo" in values:
            name = f"{values.pop('owner')}/{values['repo']}"
            repo = values["repo"] = self._find(name, caller)
            # GitHub's links name a repository by its id.
            url = url.replace(f"/repos/{name}", f"/repositories/{repo.id}", 1)
            if repo.full_name.lower() != name.lower():
                location = {"Location": f"{url}?{request.query_string}".rstrip("?")}
                raise Refusal(301 if request.method == "GET" else 307, "Moved Permanently", headers=location)
            if caller:
                caller.require(*needs.split(":"))
            if repo.archived and request.method != "GET":
                raise Refusal(403, "Repository was archived so is read-only.")
            self.notice_pushes(repo)
        method = getattr(self, re.sub("[/-]", "_", operation.id))
        status, reply, *headers = method(query=query, body=body, caller=caller, **values)
        reply, links = paged(operation, reply, url, query, self.page_size)
        return status, operation.complete(status, reply), dict(*headers) | links

    def _graphql(self, request):
        body = json.loads(request.body)
        query = " ".join(body["query"].split())
        mutation, about_threads = MUTATION.fullmatch(query), self.thread_operation(query)
        self._object([] if mutation or about_threads else [f"unknown query {body['query']}"], request)
        caller = self._admit(request, None)
        self._begin("graphql")
        if about_threads:
            return about_threads(caller, **body["variables"])
        return self.graphql(mutation["name"], body["variables"][mutation["variable"]], caller)

    def _git(self, request):
        name, service = GIT_PATH.fullmatch(request.path).groups()
        writes = "git-receive-pack" in service + request.query_string
        # Before a large push, git tries its credentials on an empty one.
        is_transfer = request.method == "POST" and request.body != b"0000"
        operation = ("push" if writes else "fetch") if is_transfer else None
        try:
            caller = self._git_caller(request)
            repo = self._find(name, caller)
            if not caller.allows("contents", "write" if writes else "read") or (writes and repo.archived):
                raise Refusal(403, "Write access to repository not granted.")
            if operation:
                self._begin(operation)
        except Refusal as refusal:
            headers = {"Content-Type": "text/plain"} | refusal.headers
            return None, (refusal.status, headers, refusal.body["message"].encode())
        if operation == "push":
            self.notice_pushes(repo)
        allowed = caller.allows("workflows", "write")
        reply = git.serve(repo.bare, request, service, allow_workflows=allowed, is_app=bool(caller.token))
        if operation == "push":
            self.notice_pushes(repo, caller.user)
        return operation, reply

    def _find(self, name, caller):
        repo = self._names.get(name.lower())
        if not repo or (caller and not caller.sees(repo)):
            raise Refusal(404, "Not Found")
        return repo

    def _admit(self, request, needs):
        """The caller, or None where the operation takes no token."""
        authorization = request.headers.get("Authorization", "")
        if needs == JWT:
            return check_jwt(authorization, self.app)
        if needs == ANYONE and not authorization:
            return None
        scheme, _, secret = authorization.partition(" ")
        caller = self._caller(secret) if scheme.lower() in ("bearer", "token") else None
        if not caller:
            raise Refusal(401, "Bad credentials")
        if needs == (PERSON if caller.token else INSTALLATION):
            raise Refusal(403, caller.refusal)
        return caller

    def _git_caller(self, request):
        scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
        user, _, password = base64.b64decode(encoded if scheme.lower() == "basic" else "").decode().partition(":")
        # Only a personal token may stand in the place of the user's name.
        if caller := self._caller(user if user == self.token else password):
            return caller
        raise Refusal(401, "Invalid username or token.", headers={"WWW-Authenticate": 'Basic realm="GitHub"'})

    def _caller(self, secret):
        if secret == self.token:
            return Caller(self.token_owner, self.permissions)
        if person := self._signed_in_caller(secret):
            return person
        token = next((token for token in self.minted if token.token == secret), None)
        if (
            not token
            or token.revoked
            or token.expires <= time.time()
            or token.installation is not self.app.installation
        ):
            return None
        if token.installation.suspended_at:
            raise Refusal(403, SUSPENDED)
        return Caller(self.app.bot, token.permissions, token)

    def _object(self, problems, request):
        if problems:
            self.violations += [f"{request.method} {request.path}: {problem}" for problem in problems]
            raise Refusal(400, f"Invalid request: {'; '.join(problems)}")
