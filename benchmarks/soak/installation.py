"""The production parts as processes that can be killed, on small disks that can be filled."""

import json
import os
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, suppress

import httpx2
import psutil

from overnight.programs import BWRAP, TEMPORAL
from overnight_cli.stack.temporal import through_its_loader
from tests.cluster.node import NODE_IP, free_ports
from tests.cluster.tools import run
from tests.fixtures.postgres import POSTGRES, Postgres
from tests.fixtures.redis import REDIS, Redis
from tests.fixtures.s3 import SEAWEEDFS, place_in, serve_s3
from tests.fixtures.servers import find_program, wait_for_port
from tests.fixtures.stack import ADMIN_KEY, COMMAND, wait_for

PROGRAMS = (BWRAP, TEMPORAL, POSTGRES, REDIS, SEAWEEDFS)
PATIENCE = 1500
"""Seconds, for anything that is waited for. Mishaps and their back-offs add up, and the machine may be busy."""
_DISK_MB = 1024
_SETTINGS = {
    "OVERNIGHT_API_KEY": ADMIN_KEY,
    "OVERNIGHT_SECRET_KEY": "dummy-secret-key-0123456789abcdefg",
    "OVERNIGHT_REAP_INTERVAL": "15",
    "OVERNIGHT_GITHUB_WRITE_SECONDS": "0",
    "OVERNIGHT_INPUT_PRICE": "0.01",
    "OVERNIGHT_OUTPUT_PRICE": "0.01",
    "OVERNIGHT_SUMMARIZE_AT": "5000",
    "OVERNIGHT_EMBED_MODEL": "none",
    "AWS_EC2_METADATA_DISABLED": "true",
    "OVERNIGHT_REVIEW": "request",
    "OVERNIGHT_LEARN_EXPLORATION": "0",
}


class Disk:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        run("mount", "-t", "tmpfs", "-o", f"size={_DISK_MB}m", "tmpfs", folder)

    def fill(self):
        """To the last block. Called again, it takes what has been freed meanwhile."""
        with (self.folder / "ballast").open("ab", buffering=0) as ballast, suppress(OSError):
            if free := psutil.disk_usage(self.folder).free:
                os.posix_fallocate(ballast.fileno(), ballast.tell(), free)

    def free(self):
        (self.folder / "ballast").unlink()


class Service:
    def __init__(self, command, port, log, environ=None, host="127.0.0.1"):
        self._command, self._environ, self._host = list(map(str, command)), environ, host
        self.port, self.log, self.process = port, log, None

    def start(self, *, wait=True):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, env=self._environ, stdout=log, stderr=log)
        if wait:
            wait_for_port(self.port, self.process, self.log, self._host)

    def kill(self):
        """With what it has started, as when a container is killed."""
        _kill_all(psutil.Process(self.process.pid))
        self.process.wait()


class Database(Postgres):
    def kill(self):
        """The fixture's way lets the server end its children."""
        if self.is_up():
            _kill_all(psutil.Process(self._process.pid))
        self._process.wait()

    def is_up(self):
        return self._process.poll() is None

    def processes(self):
        return psutil.Process(self._process.pid).children(recursive=True)


class Installation(ExitStack):
    def __init__(self, folder, environ):
        super().__init__()
        self.disks = {name: Disk(folder / name) for name in ("homes", "blobs", "database")}
        self.answers = Counter()
        """The API's errors, by status and code."""
        run("mount", "-t", "tmpfs", "tmpfs", "/dev/shm")
        self.postgres, self.redis = Database(_apart(folder, "database", "log")), Redis(folder)
        self.postgres.start()
        self.redis.start()
        # SeaweedFS's list of names never recovers from a full disk, so only its volumes are on one.
        (folder / "blobs-filerldb2").mkdir()
        self.s3 = place_in(self.enter_context(serve_s3(_apart(folder, "blobs", "log", "filerldb2"))))
        self.temporal = _temporal(folder)
        self.database_url, api, proxy = self.postgres.new_database(), free_ports(), free_ports()
        environ = os.environ | environ | self.s3 | _SETTINGS
        environ |= {"OVERNIGHT_DATABASE_URL": self.database_url, "OVERNIGHT_REDIS_URL": self.redis.url}
        environ |= {"OVERNIGHT_TEMPORAL_ADDRESS": f"127.0.0.1:{self.temporal.port}"}
        environ |= {"OVERNIGHT_EGRESS_PROXY": f"{NODE_IP}:{proxy}"}

        def ours(name, *words, port=None, host="127.0.0.1"):
            (scratch := folder / "homes" / name / "tmp").mkdir(parents=True)
            own = {"OVERNIGHT_HOME": str(scratch.with_name("home")), "TMPDIR": str(scratch)}
            command = (*COMMAND, *words, "--json", "--host", host, "--metrics-port", metrics := free_ports())
            return Service(command, port or metrics, folder / f"{name}.log", environ | own, host)

        self.ours = {
            "server": ours("server", "serve", "--port", api, port=api),
            "proxy": ours("proxy", "proxy", "--port", proxy, port=proxy, host=NODE_IP),
            "first worker": ours("first worker", "worker"),
            "second worker": ours("second worker", "worker"),
        }
        run(*COMMAND, "migrate", env=environ | {"OVERNIGHT_HOME": str(folder / "migration")})
        self.url = f"http://127.0.0.1:{api}"
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        self.api = self.enter_context(httpx2.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False))

    def call(self, method, path, **options):
        """As a patient client would: again and again, until the answer is one that a new try cannot change."""

        def attempt():
            with suppress(httpx2.TransportError):
                response = self.api.request(method, path, **options)
                if response.is_success:
                    return response
                problem = response.json()["error"]
                self.answers[f"{response.status_code} {problem['code']}"] += 1
                assert response.is_server_error or "the server is up" in problem["message"], response.text
            return time.sleep(1)

        return wait_for(attempt, PATIENCE)

    def get(self, path, **query):
        return self.call("GET", path, params=query).json()

    def all(self, path, **query):
        page = self.get(path, limit=100, **query)
        items = page["items"]
        while cursor := page.get("nextCursor"):
            items += (page := self.get(path, limit=100, cursor=cursor, **query))["items"]
        return items

    def cluster(self, kind):
        return json.loads(self.kubectl("get", kind, "-o", "json"))["items"]

    def kubectl(self, *words):
        return run("kubectl", "-n", os.environ["OVERNIGHT_SANDBOX_NAMESPACE"], *words)


def _apart(folder, disk, *names):
    """A disk's folder, in which these names lead elsewhere."""
    for name in names:
        (folder / disk / name).symlink_to(folder / f"{disk}-{name}")
    return folder / disk


def _temporal(folder):
    """On a port that no connection can take while it is down."""
    command = [*through_its_loader(find_program(TEMPORAL), folder / "bin"), "server", "start-dev", "--headless"]
    command += ["--ip=127.0.0.1", f"--port={(port := free_ports())}", f"--db-filename={folder}/temporal.db"]
    command += ["--log-level=error", "--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=NORMAL"]
    (service := Service(command, port, folder / "temporal.log")).start()
    return service


def _kill_all(process):
    doomed = [process, *process.children(recursive=True)]
    for each in doomed:
        with suppress(psutil.Error):
            each.kill()
    wait_for(lambda: not any(each.is_running() for each in doomed[1:]))
