"""A strict GitHub on loopback, laid out like Enterprise Server, with real git behind it."""

import base64
import gzip
import json
import re
import secrets
import threading
import time
import traceback
from collections import Counter, defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.fakes import github_git
from tests.fakes.github_api import MUTATION, OWNER, Api, Refusal, Repo

REST = "/api/v3"
GRAPHQL = "/api/graphql"
GIT_PATH = re.compile(r"/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)")


@dataclass
class Request:
    method: str
    path: str
    query_string: str
    headers: Message
    body: bytes


class GitHub(Api):
    """Operations are named as in GitHub's description (`pulls/create`), or `graphql`, `fetch` or `push`."""

    def __init__(self, folder, operations):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        super().__init__(f"http://127.0.0.1:{self._server.server_port}")
        self.api_url = self.url + REST
        self.token = f"github_pat_{secrets.token_hex(20)}"
        self.operations = operations
        self.requests = []
        self.calls = Counter()
        self.violations = []
        self._folder = folder
        self._repos = {}
        self._faults = defaultdict(deque)
        self._lost_replies = Counter()
        self._lock = threading.RLock()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def pushes(self):
        """How many were tried, refused ones included."""
        return self.calls["push"]

    def environ(self):
        return {"GITHUB_URL": self.url, "GITHUB_API_URL": self.api_url, "GITHUB_TOKEN": self.token}

    def create_repo(self, local_repo_path, name="project"):
        """A private copy of the repository's branches and tags. Returns its clone URL."""
        repo = Repo(len(self._repos) + 1, name, self._folder / f"{name}.git")
        github_git.create(local_repo_path, repo.bare)
        self._repos[repo.full_name] = repo
        return f"{self.url}/{repo.full_name}.git"

    def repo(self, name="project"):
        return self._repos[f"{OWNER}/{name}"]

    def bare(self, name="project"):
        return self.repo(name).bare

    def with_credentials(self, url):
        return url.replace("://", f"://x-access-token:{self.token}@")

    def move(self, repo, owner, name):
        """Rename or transfer it. The old name redirects."""
        repo.owner, repo.name = owner, name
        self._repos[repo.full_name] = repo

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
        with self._lock:
            self.requests.append(request)
            try:
                name, reply = self._git(request) if GIT_PATH.fullmatch(request.path) else self._api(request)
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

    def _api(self, request):
        path = request.path.removeprefix(REST)
        if by_id := re.match(r"/repositories/(\d+)", path):
            repo = next(repo for repo in self._repos.values() if repo.id == int(by_id[1]))
            path = f"/repos/{repo.full_name}{path[by_id.end() :]}"
        candidates = [known for known in self.operations.values() if known.method == request.method]
        operation = next((known for known in candidates if known.pattern.fullmatch(path)), None)
        headers = {"Content-Type": "application/json; charset=utf-8"}
        try:
            self._object([] if request.headers["User-Agent"] else ["it has no User-Agent"], request)
            if (request.method, request.path) == ("POST", GRAPHQL):
                status, body = 200, self._graphql(request)
            else:
                self._object([] if operation and request.path.startswith(REST) else ["unknown operation"], request)
                status, body = self._rest(request, operation, operation.pattern.fullmatch(path).groupdict())
        except Refusal as refusal:
            status, body = refusal.status, refusal.body
            headers |= refusal.headers
        if operation and status != 400:
            self.violations += [f"{operation.id}: {problem}" for problem in operation.reply_problems(status, body)]
        return operation.id if operation else "graphql", (status, headers, json.dumps(body).encode())

    def _rest(self, request, operation, values):
        query = dict(parse_qsl(request.query_string, keep_blank_values=True))
        body = json.loads(request.body) if request.body else None
        self._object(operation.request_problems(values, query, body), request)
        self._authenticate(request)
        self._begin(operation.id)
        name = f"{values.pop('owner')}/{values.pop('repo')}"
        repo = self._find(name)
        if repo.full_name.lower() != name.lower():
            rest = request.path.removeprefix(f"{REST}/repos/{name}")
            location = f"{self.api_url}/repositories/{repo.id}{rest}?{request.query_string}".rstrip("?")
            raise Refusal(301 if request.method == "GET" else 307, "Moved Permanently", headers={"Location": location})
        status, reply = getattr(self, operation.id.replace("/", "_"))(repo=repo, query=query, body=body, **values)
        return status, operation.complete(status, reply)

    def _graphql(self, request):
        body = json.loads(request.body)
        mutation = MUTATION.fullmatch(" ".join(body["query"].split()))
        self._object([] if mutation else [f"unknown query {body['query']}"], request)
        self._authenticate(request)
        self._begin("graphql")
        return self.graphql(mutation["name"], body["variables"][mutation["variable"]])

    def _git(self, request):
        name, service = GIT_PATH.fullmatch(request.path).groups()
        writes = "git-receive-pack" in service + request.query_string
        # Before a large push, git tries its credentials on an empty one.
        is_transfer = request.method == "POST" and request.body != b"0000"
        operation = ("push" if writes else "fetch") if is_transfer else None
        try:
            scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "basic" or self.token not in base64.b64decode(encoded).decode().split(":"):
                raise Refusal(401, "Invalid username or token.", headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
            repo = self._find(name)
            if not self.allows("contents", "write" if writes else "read") or (writes and repo.archived):
                raise Refusal(403, "Write access to repository not granted.")
            if operation:
                self._begin(operation)
        except Refusal as refusal:
            headers = {"Content-Type": "text/plain"} | refusal.headers
            return None, (refusal.status, headers, refusal.body["message"].encode())
        allowed = self.allows("workflows", "write")
        return operation, github_git.serve(repo.bare, request, service, allow_workflows=allowed)

    def _find(self, name):
        for known, repo in self._repos.items():
            if known.lower() == name.lower():
                return repo
        raise Refusal(404, "Not Found")

    def _authenticate(self, request):
        if request.headers["Authorization"] not in (f"Bearer {self.token}", f"token {self.token}"):
            raise Refusal(401, "Bad credentials")

    def _object(self, problems, request):
        if problems:
            self.violations += [f"{request.method} {request.path}: {problem}" for problem in problems]
            raise Refusal(400, f"Invalid request: {'; '.join(problems)}")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path, _, query = self.path.partition("?")
        reply = self.server.github.answer(Request(self.command, path, query, self.headers, self._body()))
        if reply is None:
            self.close_connection = True
            return
        status, headers, body = reply
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def handle(self):
        with suppress(ConnectionError):  # Tests kill clients.
            super().handle()

    def log_message(self, *_):
        pass

    def _body(self):
        if self.headers["Transfer-Encoding"] == "chunked":
            body = b"".join(iter(self._chunk, b""))
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body

    def _chunk(self):
        chunk = self.rfile.read(int(self.rfile.readline(), 16))
        self.rfile.readline()
        return chunk
