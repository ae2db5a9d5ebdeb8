"""Pull requests, from opening to merging."""

import re

from tests.fakes.github import git, shapes
from tests.fakes.github.issues import check_text, in_order
from tests.fakes.github.records import Pull, Refusal, Repo, find, invalid

NO_DRAFTS = "Draft pull requests are not supported in this repository."
MAX_COMMITS = 250
MUTATION = re.compile(
    r"mutation ?\(\$(?P<variable>\w+): ID!\) \{ (?P<name>convertPullRequestToDraft|markPullRequestReadyForReview)"
    r"\(input: \{pullRequestId: \$(?P=variable)\}\) \{ pullRequest \{ isDraft \} \} \}"
)


class Pulls:
    def __init__(self):
        super().__init__()
        self.pulls = []
        self.drafts_supported = True

    def pull(self, repo, number):
        return find(repo.pulls, number=int(number))

    def open_pull(self, repo, head, base, title, by, *, body=None, draft=False):
        for field, branch in (("base", base), ("head", head)):
            if branch not in repo.tips:
                raise invalid("PullRequest", field=field, code="invalid")
        check_text("PullRequest", title=title, body=body)
        _refuse_a_second(repo, head, base)
        if not git.run(repo.bare, "rev-list", "-1", f"{repo.tips[base]}..{repo.tips[head]}"):
            raise invalid("PullRequest", message=f"No commits between {base} and {head}")
        if draft and not self.drafts_supported:
            raise invalid("PullRequest", message=NO_DRAFTS)
        text = {"title": title, "body": body or None, "draft": draft}
        return self._add_pull(repo, repo, by, head=head, base=base, sha=repo.tips[head], **text)

    def open_fork_pull(self, repo, clone, head, title, by):
        """From the commit that `clone` has checked out, as the branch `head` of a fork."""
        git.run(repo.bare, "fetch", "-q", clone, "HEAD")
        fork = Repo(self.url, repo.name, None, by.login, default_branch=repo.default_branch)
        sha = repo.commit("FETCH_HEAD")
        return self._add_pull(repo, fork, by, head=head, base=repo.default_branch, sha=sha, title=title, body=None)

    def delete_fork(self, repo, by):
        for pull in repo.pulls:
            if pull.head_repo is not repo and pull.head_owner == by.login:
                pull.head_repo = None
                self.set_state(pull, "closed", by)

    def merge(self, pull, by, *, squash=False):
        repo = pull.repo
        if squash:
            messages = [f"* {commit.message}" for commit in _commits(pull)]
            message = "\n\n".join([f"{pull.title} (#{pull.number})", *messages])
        else:
            message = f"Merge pull request #{pull.number} from {pull.head_owner}/{pull.head}\n\n{pull.title}"
        sha = git.merge(repo.bare, *pull.sides, message, (pull.user if squash else by).login, squash=squash)
        if pull.state != "open" or pull.draft or not sha:
            raise Refusal(405, "Pull Request is not mergeable")
        git.run(repo.bare, "update-ref", f"refs/heads/{pull.base}", sha)
        pull.merged, pull.merged_by, pull.merge_commit_sha = True, by, sha
        self.set_state(pull, "closed", by)
        self.notice_pushes(repo, by)
        if pull.base == repo.default_branch:
            self._close_named(repo, pull.body or "", by)
        return sha

    def pulls_list(self, repo, query, **_):
        state, head = query.get("state", "open"), query.get("head", "")
        pulls = [pull for pull in repo.pulls if state in (pull.state, "all") and query.get("base") in (None, pull.base)]
        if ":" in head:  # GitHub ignores a head that lacks its owner.
            pulls = [pull for pull in pulls if pull.head_repo and head == f"{pull.head_repo.owner}:{pull.head}"]
        direction = "desc" if query.get("sort", "created") == "created" else "asc"
        return 200, [shapes.pull(pull) for pull in in_order(pulls, query, direction)]

    def pulls_get(self, repo, pull_number, **_):
        pull = self.pull(repo, pull_number)
        shape = shapes.pull(pull) | {"commits": len(_commits(pull))}
        # Reading starts the trial merge, so only the next read has its result.
        if pull.state == "open" and pull.tried != pull.sides:
            pull.tried = pull.sides
            pull.merge_commit_sha = git.merge(repo.bare, *pull.sides, "Trial merge", "github")
        return 200, shape

    def pulls_create(self, repo, body, caller, **_):
        head, options = body["head"].removeprefix(f"{repo.owner}:"), {"draft": body.get("draft", False)}
        pull = self.open_pull(
            repo, head, body["base"], body.get("title", ""), caller.user, body=body.get("body"), **options
        )
        return 201, shapes.pull(pull)

    def pulls_update(self, repo, pull_number, body, caller, **_):
        pull, body = self.pull(repo, pull_number), body or {}
        check_text("PullRequest", **body)
        if "base" in body and body["base"] not in repo.tips:
            raise invalid("PullRequest", field="base", code="invalid")
        self.set_state(pull, body.get("state", pull.state), caller.user)
        changes = {}
        for field in body.keys() & {"title", "body", "base"}:
            if (old := getattr(pull, field) or "") != body[field]:
                changes[field] = {"from": old}
                setattr(pull, field, body[field] or None)
        if "base" in changes:
            changes["base"] = {"ref": changes["base"], "sha": {"from": pull.base_sha}}
            pull.base_sha = repo.tips[pull.base]
        if changes:
            self._changed(pull, "edited", caller.user, changes=changes)
        return 200, shapes.pull(pull)

    def pulls_list_commits(self, repo, pull_number, **_):
        commits = _commits(self.pull(repo, pull_number))[:MAX_COMMITS]
        return 200, [shapes.commit(repo, commit, self.users) for commit in commits]

    def graphql(self, name, node_id, caller):
        pull = next((pull for pull in self.pulls if pull.node_id == node_id and caller.sees(pull.repo)), None)
        draft = name == "convertPullRequestToDraft"
        if not pull:
            kind, message = "NOT_FOUND", f"Could not resolve to a node with the global id of '{node_id}'"
        elif not (caller.allows("pull_requests", "write") and caller.allows("contents", "write")):
            kind, message = "FORBIDDEN", caller.refusal
        elif draft and not self.drafts_supported:
            kind, message = "UNPROCESSABLE", NO_DRAFTS
        else:
            if pull.draft != draft:
                pull.draft = draft
                self._changed(pull, "converted_to_draft" if draft else "ready_for_review", caller.user)
            return {"data": {name: {"pullRequest": {"isDraft": draft}}}}
        return {"data": {name: None}, "errors": [{"type": kind, "path": [name], "message": message}]}

    def _add_pull(self, repo, head_repo, by, **fields):
        sides = {"head_repo": head_repo, "head_owner": head_repo.owner, "base_sha": repo.tips[fields["base"]]}
        pull = Pull(repo=repo, number=len(repo.issues) + 1, user=by, **sides, **fields)
        repo.issues.append(pull)
        self.pulls.append(pull)
        _set_head(pull, pull.sha)
        self._changed(pull, "opened", by)
        return pull

    def _follow_branch(self, repo, branch, by):
        tip = repo.tips.get(branch)
        for pull in repo.pulls:
            is_head = pull.head_repo is repo and pull.head == branch
            if pull.state != "open":
                continue
            if not tip and (is_head or pull.base == branch):
                self.set_state(pull, "closed", by)
            elif is_head:
                before = pull.sha
                _set_head(pull, tip)
                self._changed(pull, "synchronize", by, before=before, after=tip)

    def _prepare_to_reopen(self, pull):
        repo = pull.repo
        tip = repo.tips.get(pull.head) if pull.head_repo is repo else pull.head_repo and pull.sha
        if pull.merged or not tip or pull.base not in repo.tips:
            raise invalid(
                "PullRequest", field="state", message="state cannot be changed. It is merged, or a branch is gone."
            )
        if pull.head_repo is repo:
            _refuse_a_second(repo, pull.head, pull.base)
        _set_head(pull, tip)


def _refuse_a_second(repo, head, base):
    if any((pull.head_repo, pull.head, pull.base, pull.state) == (repo, head, base, "open") for pull in repo.pulls):
        raise invalid("PullRequest", message=f"A pull request already exists for {repo.owner}:{head}.")


def _set_head(pull, sha):
    pull.sha, pull.base_sha = sha, pull.repo.tips.get(pull.base, pull.base_sha)
    git.run(pull.repo.bare, "update-ref", f"refs/pull/{pull.number}/head", sha)


def _commits(pull):
    return git.commits(pull.repo.bare, f"{pull.base_sha}..{pull.sha}")
