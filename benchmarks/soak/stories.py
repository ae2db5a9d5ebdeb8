"""What people do. Each story waits for its end, and returns what the forge must show for it once all is quiet."""

import itertools
from collections import Counter
from contextlib import suppress

import httpx2

from benchmarks.soak.installation import PATIENCE
from benchmarks.soak.model import PROJECT, STEPS, folder_of
from tests.fixtures import shop
from tests.fixtures.repos import commit, git
from tests.fixtures.stack import wait_for
from tests.fixtures.team import GitHubTeam

WARM_UP = (("task",), ("review", "triage"), ("sweep",))
LANES = (("mention", "task"), ("triage", "review", "triage", "task"), ("project", "sweep", "sweep", "sweep"))
"""Each goes round by itself. Stories that would disturb each other are in one lane."""
_CHECKED = "setup = ['true']\nchecks = ['test -e .overnight.toml']\n"
_TRIAGED = '[triage]\nmode = "auto"\napply = ["label", "comment"]\nlabels = ["bug"]\n'
_REPOSITORIES = {
    "task": {".overnight.toml": _CHECKED},
    "mention": {".overnight.toml": _CHECKED},
    "review": shop.with_review('mode = "auto"'),
    "triage": {".overnight.toml": _CHECKED + _TRIAGED, "shop.py": shop.SHOP},
    "sweep": {".overnight.toml": _CHECKED, "fine.py": "FINE = True\n"},
    "project": PROJECT.files,
}


class Stories:
    def __init__(self, folder, installation, github, model):
        self._installation, self._github, self._model = installation, github, model
        self._numbers, self._times = itertools.count(1), Counter()
        self.teams, self.jobs = {}, []
        self.pulls = Counter()
        """How many each repository must have."""
        self.followed = {}
        """By run, the events that its live stream gave."""
        for kind, files in _REPOSITORIES.items():
            git(folder, "init", "-q", "-b", "main", f"repo-{kind}")
            commit(folder / f"repo-{kind}", files)
            self.teams[kind] = GitHubTeam(github, folder / f"repo-{kind}")
        self.teams["triage"].make_labels("bug")
        url = self.teams["sweep"].url
        installation.call("PUT", "/v1/sweep-budgets", json={"repository": url, "maxOpen": 100, "maxPerDay": 100})
        plan = {"repo": url, "name": "soak", "cron": "0 0 29 2 *", "scouts": ["tech_debt"]}
        self._schedule = installation.call("PUT", "/v1/schedules", json=plan).json()["id"]
        wait_for(lambda: len(installation.all("/v1/repositories")) == len(self.teams), PATIENCE)

    def tell(self, kind):
        """Returns a function that gives, by name, what is found and what is wanted."""
        self._times[kind] += 1
        self.pulls[kind] += kind != "triage"
        return getattr(self, f"_{kind}")(self.teams[kind], self._new_job())

    def _task(self, team, job):
        body = {"prompt": {"text": job}, "repos": [{"url": team.url}], "autoCreatePR": True}
        run, sequel = self._run("/v1/agents", job, body), self._new_job()
        self._run(f"/v1/agents/{run['agentId']}/runs", sequel, {"prompt": {"text": sequel}})
        branch = run["git"]["branches"][0]["branch"]
        return lambda: self._published(team, [each for each in team.repo.pulls if each.head == branch], job, sequel)

    def _mention(self, team, job):
        def pulls():
            return [each for each in team.repo.pulls if f"Fixes #{number}\n" in each.body]

        def is_reported():
            said = "".join(each.body for each in issue.comments)
            assert not any(words in said for words in ("**Failed", "**Not published", "**Paused")), said
            return "**Done" in said

        issue = team.repo.issue(number := team.open_issue("Some work", f"@overnight do {job}"))
        wait_for(is_reported, PATIENCE)
        pull, sequel = pulls()[0], self._new_job()
        team.review(pull.number, [(f"{folder_of(job)}/0", 1, f"Now do {sequel}")], "Nearly.", state="changes")
        wait_for(lambda: is_reported() and len(pull.review_comments) > 1, PATIENCE)
        return lambda: {
            **self._published(team, pulls(), job, sequel),
            "comments on the issue": ([pull.url in each.body for each in issue.comments], [True]),
            "comments on the pull request, but for one status": (pull.comments[1:], []),
            "replies to the review": ([sequel in each.body for each in pull.review_comments[1:]], [True]),
        }

    def _review(self, team, job):
        def conclusions():
            return [each.conclusion for each in team.repo.check_runs if each.head_sha == sha]

        sha = team.push(branch := job.replace(" ", "-"), {"shop.py": shop.BUGGY, "NOTES": f"{job}\n"})
        pull = team.repo.issue(team.open_pull(branch, "main", "Tidy the shop"))
        wait_for(lambda: any(conclusions()), PATIENCE)
        return lambda: {
            "checks": (conclusions(), ["failure"]),
            "reviews": (len(pull.reviews), 1),
            "findings": (
                [(each.line, each.sha, "**reproduced**" in each.body) for each in pull.review_comments],
                [(7, sha, True), (19, sha, False)],
            ),
            "summaries": (["2 findings" in each.body for each in pull.comments], [True]),
        }

    def _triage(self, team, job):
        issue = team.repo.issue(team.open_issue("A total is wrong", f"It happens in {job}."))
        wait_for(lambda: issue.comments, PATIENCE)
        return lambda: {
            "labels": (issue.labels, ["bug"]),
            "events": ([each["event"] for each in issue.events], ["labeled"]),
            "comments": (["Which version?" in each.body for each in issue.comments], [True]),
        }

    def _sweep(self, team, job):
        """Every third proposal is closed, so its finding stays for all later sweeps to see."""

        def pulls():
            return [each for each in team.repo.pulls if path in each.title]

        def has_ended():
            listed = self._installation.get("/v1/sweeps", repository=team.url)["items"]
            return next((each for each in listed if each["id"] == sweep["id"] and "finishedAt" in each), None)

        path, is_closed = f"debt{(number := job.split()[1])}.py", self._times["sweep"] % 3 == 2
        team.push("main", {path: f"# Part {number}.\nimport os\n\nDEBT_{number} = {number}\n"})
        sweep = self._installation.call("POST", f"/v1/schedules/{self._schedule}/run").json()
        ended = wait_for(has_ended, PATIENCE)
        assert pulls(), ended
        (team.close if is_closed else team.merge)(pulls()[0].number)
        return lambda: {
            "pull requests, as drafts or not": ([each.draft for each in pulls()], [False]),
            "mended": ("import os" not in git(team.repo.bare, "show", f"{pulls()[0].sha}:{path}"), True),
            "proposals": (
                [each["state"] for each in self._installation.all("/v1/proposals") if path in each["paths"]],
                ["closed" if is_closed else "merged"],
            ),
        }

    def _project(self, team, job):
        def lines():
            return git(team.repo.bare, "grep", "-hE", "^[0-9]+$", project["branch"], "--", "modules").split()

        self._model.project = job
        self.jobs.remove(job)
        body = {"goal": f"Add lines, as {job}.", "repo": team.url, "checks": [PROJECT.goal_check], "width": 2}
        made = self._installation.call("POST", "/v1/projects", json=body, headers={"Idempotency-Key": job}).json()
        path = f"/v1/projects/{made['id']}"
        project = wait_for(lambda: (now := self._installation.get(path))["state"] != "working" and now, PATIENCE)
        if project["state"] == "paused":
            self._installation.call("POST", f"{path}/cancel")
        assert project["state"] == "done", project
        return lambda: {
            "lines": (lines(), [str(number) for number in range(PROJECT.tasks)]),
            "commits": (git(team.repo.bare, "rev-list", "--count", f"main..{project['branch']}"), str(PROJECT.tasks)),
            "pull requests": ([each.draft for each in team.repo.pulls if each.head == project["branch"]], [False]),
        }

    def _new_job(self):
        self.jobs.append(job := f"Job {next(self._numbers)}")
        return job

    def _run(self, path, job, body):
        """Submit it, and follow its stream through every break."""

        def is_done():
            with suppress(httpx2.TransportError):
                after = {"Last-Event-ID": str(events[-1][0])} if events else {}
                with self._installation.api.stream("GET", f"{path}/stream", headers=after) as stream:
                    return read_events(stream.iter_lines(), events)

        run = self._installation.call("POST", path, json=body, headers={"Idempotency-Key": job}).json()["run"]
        path, events = f"/v1/agents/{run['agentId']}/runs/{run['id']}", self.followed.setdefault(run["id"], [])
        wait_for(is_done, PATIENCE)
        run = self._installation.get(path)
        assert run["status"] == "FINISHED", run
        assert "error" not in run, run
        return run

    def _published(self, team, pulls, *jobs):
        bare, sha = team.repo.bare, pulls[0].sha
        found = git(bare, "grep", "-e", "mark", sha, "--", "steps").replace(f"{sha}:", "").split()
        steps = [f"{folder_of(job)}/{n}:{self._model.finished[job].get(n)}" for job in jobs for n in range(STEPS)]
        return {
            "pull requests, as drafts or not": ([each.draft for each in pulls], [False]),
            "commits": (git(bare, "rev-list", "--count", f"main..{sha}"), str(len(jobs))),
            "files": (sorted(found), sorted(steps)),
            "receipts": ([each.conclusion for each in team.repo.check_runs if each.head_sha == sha], ["success"]),
        }


def read_events(lines, events):
    """Adds each whole, numbered event to `events`. Returns whether the run has come to rest."""
    fields = {}
    for line in lines:
        if line:
            name, _, fields[name] = line.partition(": ")
            continue
        if "id" in fields:
            events.append((int(fields["id"]), fields["event"], fields["data"]))
        if fields.get("event") == "done" or '"phase": "paused"' in fields.get("data", ""):
            return True
        fields = {}
    return False
