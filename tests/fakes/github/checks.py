"""Commit statuses, check runs, and the logs of Actions."""

import re
import secrets
import time

from tests.fakes.github import git, shapes
from tests.fakes.github.records import App, CheckRun, Hook, Refusal, Status, User, find, invalid, next_id, timestamp

DESCRIPTION_LIMIT = 140
OUTPUT_BYTES = 65535
ANNOTATIONS_A_REQUEST = 50
ANNOTATION_BYTES = {"message": 65536, "raw_details": 65536, "title": 255}
LOG_LINK_SECONDS = 60
ACTIONS = App(
    "GitHub Actions",
    "github-actions",
    {"checks": "write"},
    Hook(None, None, []),
    User("github-actions[bot]", type="Bot"),
    owner="github",
    id=15368,
)


class Checks:
    def __init__(self):
        super().__init__()
        self._log_links = {}

    def add_status(self, repo, sha, by, **fields):
        status = Status(_exact_commit(repo, sha), by, **fields)
        if len(status.description or "") > DESCRIPTION_LIMIT:
            message = f"description is too long (maximum is {DESCRIPTION_LIMIT} characters)"
            raise invalid("Status", field="description", message=message)
        if status.target_url and not status.target_url.startswith(("http://", "https://")):
            raise invalid("Status", field="target_url", message="target_url must use http(s) scheme")
        repo.statuses.append(status)
        objects = shapes.status(status) | {
            "sha": sha,
            "name": repo.full_name,
            "commit": shapes.commit(repo, git.commits(repo.bare, "-1", sha)[0], self.users),
            "branches": [{"name": name, "commit": {"sha": sha}} for name, tip in repo.tips.items() if tip == sha],
        }
        self._emit("status", None, repo, by, **objects)
        return status

    def run_job(self, repo, sha, name, conclusion, log=""):
        """A job of Actions, still running if it has no conclusion. Its output is empty, as theirs is."""
        run = self._add_check_run(repo, ACTIONS, {"head_sha": sha, "name": name, "status": "in_progress"}, log)
        if conclusion == "failure":
            place = {"path": ".github", "start_line": 1, "end_line": 1, "annotation_level": "failure"}
            run.annotations.append(place | {"message": "Process completed with exit code 1."})
        if conclusion:
            self._update_check_run(run, {"conclusion": conclusion})
        return run

    def latest_statuses(self, repo, sha):
        return list({status.context.lower(): status for status in repo.statuses if status.sha == sha}.values())

    def latest_check_runs(self, repo, sha):
        return list({(run.app, run.name): run for run in repo.check_runs if run.head_sha == sha}.values())

    def repos_create_commit_status(self, repo, sha, body, caller, **_):
        return 201, shapes.status(self.add_status(repo, sha, caller.user, **body))

    def repos_get_combined_status_for_ref(self, repo, ref, **_):
        if not (sha := repo.commit(ref)):
            raise Refusal(404, f"Ref not found: {ref}")
        statuses = self.latest_statuses(repo, sha)
        # A commit with no status at all is pending.
        states = {status.state for status in statuses} or {"pending"}
        return 200, {
            "state": "failure" if states & {"error", "failure"} else "pending" if "pending" in states else "success",
            "sha": sha,
            "total_count": len(statuses),
            "statuses": [shapes.status(status) for status in statuses],
            "repository": shapes.repository(repo),
        }

    def checks_list_for_ref(self, repo, ref, query, **_):
        if not (sha := repo.commit(ref)):
            raise Refusal(422, f"No commit found for SHA: {ref}")
        runs = repo.check_runs if query.get("filter") == "all" else self.latest_check_runs(repo, sha)
        found = [
            shapes.check_run(run)
            for run in sorted(runs, key=lambda run: -run.id)
            if run.head_sha == sha
            and query.get("check_name") in (None, run.name)
            and query.get("status") in (None, run.status)
            and query.get("app_id") in (None, str(run.app.id))
        ]
        return 200, {"total_count": len(found), "check_runs": found}

    def checks_create(self, repo, body, caller, **_):
        _require_app(caller)
        return 201, shapes.check_run(self._add_check_run(repo, self.app, body))

    def checks_update(self, repo, check_run_id, body, caller, **_):
        _require_app(caller)
        run = find(repo.check_runs, id=int(check_run_id))
        if run.app is not self.app:
            raise Refusal(
                403, f"Invalid app_id `{self.app.id}` - check run can only be modified by the App that made it"
            )
        self._update_check_run(run, body)
        return 200, shapes.check_run(run)

    def checks_list_annotations(self, repo, check_run_id, **_):
        run = find(repo.check_runs, id=int(check_run_id))
        return 200, [note | {"blob_href": f"{repo.url}/blob/{run.head_sha}/{note['path']}"} for note in run.annotations]

    def actions_download_job_logs_for_workflow_run(self, repo, job_id, **_):
        run = find(repo.check_runs, id=int(job_id), app=ACTIONS, status="completed")
        link = f"/logs/{run.id}.txt?sig={secrets.token_hex(16)}"
        self._log_links[link] = run, time.time() + LOG_LINK_SECONDS
        return 302, None, {"Location": self.storage_url + link}

    def _answer_for_storage(self, request):
        """Logs lie with another company, which must never see a token."""
        if "Authorization" in request.headers:
            with self.lock:
                self.violations.append(f"GET {request.path}: the log storage was sent an Authorization header")
            return 401, {}, b""
        run, expires = self._log_links.get(f"{request.path}?{request.query_string}", (None, 0))
        if time.time() > expires:
            return 403, {}, b""
        stamp = run.completed_at.replace("Z", ".0000000Z")
        lines = "".join(f"{stamp} {line}\n" for line in run.log.removesuffix("\n").split("\n"))
        return 200, {"Content-Type": "text/plain"}, lines.encode("utf-8-sig")

    def _add_check_run(self, repo, app, body, log=None):
        sha = _exact_commit(repo, body["head_sha"])
        suite = next((run.suite_id for run in repo.check_runs if (run.app, run.head_sha) == (app, sha)), None)
        run = CheckRun(repo, app, sha, suite or next_id("check suite"), log=log)
        _apply(run, body)
        repo.check_runs.append(run)
        self._emit("check_run", "created", repo, app.bot, check_run=shapes.check_run(run))
        self._emit_completion(run)
        return run

    def _update_check_run(self, run, body):
        before = run.conclusion
        _apply(run, body)
        if run.conclusion != before:
            self._emit_completion(run)

    def _emit_completion(self, run):
        if not run.conclusion:
            return
        repo, suite = run.repo, shapes.check_suite(run)
        self._emit("check_run", "completed", repo, run.app.bot, check_run=shapes.check_run(run))
        if suite["conclusion"]:
            suite["head_commit"] = shapes.pushed_commit(repo, git.commits(repo.bare, "-1", run.head_sha)[0])
            self._emit("check_suite", "completed", repo, run.app.bot, check_suite=suite)


def _require_app(caller):
    if not caller.token:
        raise Refusal(403, "You must authenticate via a GitHub App.")


def _exact_commit(repo, sha):
    if not re.fullmatch("[0-9a-f]{40}", sha) or not repo.commit(sha):
        raise Refusal(422, f"No commit found for SHA: {sha}")
    return sha


def _apply(run, body):
    output = dict(body.get("output", {}))
    annotations = output.pop("annotations", [])
    _check_output(output, annotations)
    if (body.get("status") == "completed" or "completed_at" in body) and "conclusion" not in body:
        raise invalid("CheckRun", field="conclusion", code="missing_field")
    if body.get("conclusion") == "stale" or body.get("status") in ("waiting", "requested", "pending"):
        raise invalid("CheckRun", field="status", message="Only GitHub can set this.")
    for name in body.keys() & {"name", "status", "external_id", "details_url", "started_at"}:
        setattr(run, name, body[name])
    if "conclusion" in body:
        run.status, run.conclusion = "completed", body["conclusion"]
        run.completed_at = body.get("completed_at", timestamp())
    elif run.status != "completed":
        run.conclusion = run.completed_at = None
    run.output |= output
    run.annotations += annotations
    run.touch()


def _check_output(output, annotations):
    for name in ("summary", "text"):
        if len(output.get(name, "").encode()) > OUTPUT_BYTES:
            raise invalid("CheckRun", field=name, message=f"{name} exceeds a maximum bytesize of {OUTPUT_BYTES}")
    if len(annotations) > ANNOTATIONS_A_REQUEST:
        raise invalid("CheckRun", field="annotations", message=f"No more than {ANNOTATIONS_A_REQUEST} are allowed.")
    for note in annotations:
        too_long = any(len(note.get(name, "").encode()) > limit for name, limit in ANNOTATION_BYTES.items())
        has_columns = note.keys() & {"start_column", "end_column"}
        if (
            too_long
            or note["end_line"] < note["start_line"]
            or (has_columns and note["end_line"] != note["start_line"])
        ):
            raise invalid("CheckRun", field="annotations", code="invalid")
