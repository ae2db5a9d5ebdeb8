"""`serve` and `worker` as separate processes that share only PostgreSQL, Redis, S3 and Temporal."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import httpx2
import psycopg
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from overnight import programs
from overnight_cli.stack import worker
from overnight_cli.stack.temporal import DevServer
from tests.fakes.model import call, turn
from tests.fixtures.calculator import FINISH, FIX
from tests.fixtures.conversation import Handle
from tests.fixtures.servers import find_program, free_port
from tests.fixtures.stack import ADMIN_KEY, Cli, running, wait_for

SECRET_KEY = "dummy-secret-key-0123456789abcdefg"


@pytest.fixture
async def temporal(tmp_path):
    server = DevServer(find_program(programs.TEMPORAL), tmp_path / "temporal.db", tmp_path / "temporal.log")
    yield await server.start()
    await server.stop()


@pytest.fixture
def collector():
    """An OpenTelemetry endpoint. Gives its address, and the spans that it has got."""
    spans = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            spans.extend(span for each in sent.resource_spans for scope in each.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", spans
        server.shutdown()


class Replica:
    """With a home of its own, as a pod has."""

    def __init__(self, folder, environ, *words):
        self.cli, self._port, self._log = Cli(folder, environ), free_port(), folder.with_suffix(".log")
        with self._log.open("w") as log:
            self.process = self.cli.start(*words, "--json", "--metrics-port", self._port, stdout=log, stderr=log)

    def ask(self, path):
        assert self.process.poll() is None, self._log.read_text()
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{self._port}{path}", trust_env=False)

    def wait_until(self, status):
        wait_for(lambda: getattr(self.ask("/healthz"), "status_code", None) == status)

    def logged(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    def stop(self):
        self.process.terminate()
        return self.process.wait(100)


@pytest.fixture
def replicas(tmp_path, model_server, gitea, database_url, s3, redis, temporal, collector):
    environ = model_server.environ() | gitea.environ() | s3
    environ |= {
        "OVERNIGHT_DATABASE_URL": database_url,
        "OVERNIGHT_REDIS_URL": redis.url,
        "OVERNIGHT_TEMPORAL_ADDRESS": temporal,
        "OVERNIGHT_SECRET_KEY": SECRET_KEY,
        "OVERNIGHT_API_KEY": ADMIN_KEY,
        "OVERNIGHT_DRAIN_SECONDS": "280",
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector[0],
    }
    with ExitStack() as started:

        def start(name, *words):
            replica = Replica(tmp_path / name, environ, *words)
            started.callback(replica.process.wait)
            started.callback(replica.process.kill)
            return replica

        yield start


def three_heartbeats(stream):
    """That is 30 s without an event, which is longer than redis-py waits for a reply by default."""
    with httpx2.stream("GET", stream, auth=(ADMIN_KEY, ""), timeout=100, trust_env=False) as reply:
        return next(islice((line for line in reply.iter_lines() if line == "event: heartbeat"), 2, None))


def test_a_run_passes_between_workers_while_redis_comes_and_goes(
    replicas, model_server, gitea, calculator, redis, collector
):
    url, port, thinking, answer = gitea.create_repo(calculator), free_port(), threading.Event(), threading.Event()

    def slow(_):
        thinking.set()
        answer.wait(200)
        return call("bash", command="echo kept > note")

    model_server.script(FIX, slow, FINISH, turn(call("bash", command="echo more >> note"), FINISH))
    api, first = replicas("api", "serve", "--port", port), replicas("first", "worker")
    wait_for(lambda: "overnight migrate" in api._log.read_text())
    api.wait_until(503)
    api.cli("migrate")
    api.wait_until(200)
    client = api.cli.with_env(OVERNIGHT_URL=f"http://127.0.0.1:{port}")
    assert "Give the repository's URL" in client("run", "Fix add", "--repo", calculator, status=2).stderr
    http = {"auth": (ADMIN_KEY, ""), "trust_env": False}
    assert httpx2.get(f"http://127.0.0.1:{port}/v1/installation", **http).json()["acceptsPaths"] is False
    models = httpx2.get(f"http://127.0.0.1:{port}/v1/models", **http).json()["items"]
    assert [model["description"] for model in models] == ["The default."]
    following = client.start("run", "Fix add", "--repo", url, "--json")

    # Told to stop, a worker waits for the reply that it has paid for. The stream is silent meanwhile.
    assert thinking.wait(200)
    latest = client.json("show")
    stream = f"http://127.0.0.1:{port}/v1/agents/{latest['agentId']}/runs/{latest['id']}/stream"
    silence = ThreadPoolExecutor(1).submit(three_heartbeats, stream)
    first.process.terminate()
    first.wait_until(503)
    second = replicas("second", "worker")
    second.wait_until(200)
    assert silence.result(200)
    assert not [entry for entry in api.logged() if "redis" in entry["event"]]
    redis.kill()
    answer.set()
    assert first.process.wait(100) == 0
    run = json.loads(following.communicate(timeout=200)[0])
    redis.start()

    assert (run["verification"]["verdict"], len(model_server.requests)) == ("verified", 3)
    assert "+kept" in client("patch").stdout
    assert "it was on another machine" in client("logs").stdout
    assert client.json("tell", run["id"], "Add more")["status"] == "FINISHED"
    assert len(gitea.pulls(url)) == 1
    assert 'overnight_runs_ended_total{status="FINISHED",verdict="verified"} 2.0' in second.ask("/metrics").text
    assert 'route="/agents/{agentId}/runs/{runId}/stream"' in api.ask("/metrics").text.replace("/v1", "")
    assert (second.stop(), api.stop()) == (0, 0)
    assert not [entry for replica in (api, first, second) for entry in replica.logged() if entry["level"] == "error"]
    of_run = {span.name for span in collector[1] if span.trace_id.hex() == run["id"][4:].replace("-", "")}
    assert of_run >= {"prepare", "work", "model request", "tool edit", "verify", "publish"}


def test_a_backup_of_a_working_run_goes_on_elsewhere(fresh, model_server, calculator, database_url, s3, tmp_path):
    model_server.script(FIX, call("bash", command="sleep 999.5", timeout=999), FINISH)
    backup = tmp_path / "backup.tar"
    with fresh.with_env(model_server.environ()).up() as stack:
        stack("secret", "set", "TOKEN", "--repo", calculator, input="dummy-token")
        made = stack.json("run", "Fix add", "--repo", calculator, "--detach")
        wait_for(lambda: running(stack.home, "999.5"))
        assert stack.json("backup", backup) == {"agents": 1, "blobs": 1, "missing": 0}
        assert "has agents" in stack("restore", backup, status=2).stderr

    other = Cli(tmp_path / "other", model_server.environ() | s3 | {"OVERNIGHT_DATABASE_URL": database_url})
    assert "does not open" in other("restore", backup, status=2).stderr
    other = other.with_env(OVERNIGHT_SECRET_KEY=(fresh.home / "secret-key").read_text())
    (tmp_path / "cut.tar").write_bytes(backup.read_bytes()[:20_000])
    assert "not a whole backup" in other("restore", tmp_path / "cut.tar", status=2).stderr
    other("restore", backup)
    with other.up() as stack:
        run = Handle(stack, made).until("done")
        assert [each["name"] for each in stack.json("secret", "ls")["items"]] == ["TOKEN"]
    assert run["verification"]["verdict"] == "verified"
    assert "outcome unknown" in model_server.requests[2].last_results[0]


async def test_temporals_own_warnings_go_through_a_json_log(settings, tmp_path, caplog):
    server = DevServer(find_program(programs.TEMPORAL), tmp_path / "temporal.db", tmp_path / "temporal.log")
    client = await worker.connect(settings.model_copy(update={"log_format": "json"}), await server.start())
    await server.stop()

    asking = asyncio.create_task(client.count_workflows())
    await asyncio.to_thread(wait_for, lambda: any("retried" in each.getMessage() for each in caplog.records), 60)
    asking.cancel()


def test_an_api_that_starts_asks_for_the_deliveries_that_it_missed(fresh, tmp_path, database_url, redis, github):
    port, stores = free_port(), {"OVERNIGHT_DATABASE_URL": database_url, "OVERNIGHT_REDIS_URL": redis.url}
    keys = {"OVERNIGHT_SECRET_KEY": SECRET_KEY, "OVERNIGHT_API_KEY": ADMIN_KEY}
    cli = fresh.with_env(stores, keys, github.create_app(), OVERNIGHT_BLOB_URL=(tmp_path / "blobs").as_uri())
    cli("migrate")

    with psycopg.connect(database_url, autocommit=True) as database:
        api = cli.start("serve", "--port", port)
        try:
            wait_for(lambda: ("recover:github",) in database.execute("select name from errand").fetchall())
        finally:
            api.kill()
            api.communicate()


def test_a_process_that_lacks_its_settings_names_them_all(fresh):
    said = fresh.with_env(OVERNIGHT_SECRET_KEY=SECRET_KEY)("worker", status=2).stderr
    assert "OVERNIGHT_DATABASE_URL, OVERNIGHT_BLOB_URL, OVERNIGHT_REDIS_URL, OVERNIGHT_TEMPORAL_ADDRESS" in said
