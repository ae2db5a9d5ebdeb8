"""Accounts, repositories, and what follows from a push."""

from tests.fakes.github import git, shapes
from tests.fakes.github.records import OWNER, Refusal, Repo, User

LEVELS = {"maintain": "write", "triage": "read"}


class Repos:
    def __init__(self):
        super().__init__()
        # `author_association` is no permission: a private member shows as a contributor, a reader as a collaborator.
        people = [
            User("admin", "admin", "MEMBER"),
            User("operator", "write", "MEMBER"),
            User("maintainer", "write", "CONTRIBUTOR"),
            User("outsider", "read", "COLLABORATOR"),
            User("other-app[bot]", type="Bot"),
        ]
        self.users = {user.login: user for user in people}
        self.admin = self.users["admin"]
        self.token_owner = self.users["operator"]
        self.reported_permissions = {"admin": False, "push": True, "pull": True}
        """Those of the token's owner, as a repository shows them. None leaves them out."""
        self.repos = []
        self._names = {}

    def create_repo(self, local_repo_path, name="project"):
        """A private copy of the repository's branches and tags. Returns its clone URL."""
        repo = Repo(self.url, name, self.folder / f"{name}.git")
        git.create(local_repo_path, repo.bare)
        repo.tips = _read_branches(repo)
        with self.lock:
            self.repos.append(repo)
            self._names[repo.full_name.lower()] = repo
            if self.app and self.app.installation:
                self._emit_selection("added", repo)
        return f"{repo.url}.git"

    def repo(self, name="project"):
        return self._names[f"{OWNER}/{name}".lower()]

    def bare(self, name="project"):
        return self.repo(name).bare

    def move(self, repo, owner, name):
        """Rename or transfer it. The old name redirects."""
        with self.lock:
            old_owner, old_name = repo.owner, repo.name
            repo.owner, repo.name = owner, name
            self._names[repo.full_name.lower()] = repo
            if owner != old_owner:
                changes = {"owner": {"from": {"organization": shapes.account(old_owner)}}}
                self._emit("repository", "transferred", repo, self.admin, changes=changes)
            if name != old_name:
                changes = {"repository": {"name": {"from": old_name}}}
                self._emit("repository", "renamed", repo, self.admin, changes=changes)

    def notice_pushes(self, repo, by=None):
        """Act on the branches that have moved. What was done straight to the bare repository is the maintainer's."""
        by = by or self.users["maintainer"]
        before, repo.tips = repo.tips, _read_branches(repo)
        for branch in sorted(before.keys() | repo.tips.keys()):
            old, new = before.get(branch), repo.tips.get(branch)
            if old == new:
                continue
            known = [old] if old else before.values()
            added = git.commits(repo.bare, "--ignore-missing", new, "--not", *known) if new else []
            self._emit_push(repo, branch, old, new, added, by)
            self._follow_branch(repo, branch, by)
            if branch == repo.default_branch:
                self._close_named(repo, "\n".join(commit.message for commit in added), by)

    def meta_get(self, **_):
        return 200, {"verifiable_password_authentication": False, "hooks": ["127.0.0.1/32"]}

    def users_get_authenticated(self, caller, **_):
        return 200, shapes.user(caller.user)

    def repos_get(self, repo, caller, **_):
        return 200, self._repo_for(caller, repo)

    def repos_list_for_authenticated_user(self, caller, **_):
        repos = sorted(filter(caller.sees, self.repos), key=lambda repo: repo.full_name)
        return 200, [self._repo_for(caller, repo) for repo in repos]

    def repos_get_collaborator_permission_level(self, repo, username, **_):
        if not (user := self.users.get(username.lower())):
            raise Refusal(404, f"{username} is not a user")
        given = repo.role_of(user)
        role = {"role_name": "" if given == "none" else given}
        return 200, role | {"permission": LEVELS.get(given, given), "user": shapes.user(user) | role}

    def _repo_for(self, caller, repo):
        # An installation is shown no rights at all, whatever it may do.
        reported = dict.fromkeys(("admin", "push", "pull"), False) if caller.token else self.reported_permissions
        if caller.consent:
            role = repo.role_of(caller.user)
            reported = {"admin": role == "admin", "push": role in ("admin", "maintain", "write"), "pull": True}
        return shapes.repository(repo) | {"permissions": reported}

    def _emit_push(self, repo, branch, old, new, added, by):
        if not (old and new):
            named = {"ref": branch, "ref_type": "branch", "pusher_type": "user", "master_branch": repo.default_branch}
            self._emit("create" if new else "delete", None, repo, by, **named)
        objects = {
            "ref": f"refs/heads/{branch}",
            "before": old or git.NO_COMMIT,
            "after": new or git.NO_COMMIT,
            "created": not old,
            "deleted": not new,
            "forced": bool(old and new) and git.run(repo.bare, "merge-base", "--is-ancestor", old, new) is None,
            "commits": [shapes.pushed_commit(repo, commit) for commit in added],
            "head_commit": new and shapes.pushed_commit(repo, (added or git.commits(repo.bare, "-1", new))[-1]),
            "pusher": {"name": by.login},
        }
        self._emit("push", None, repo, by, **objects)


def _read_branches(repo):
    repo.default_branch = (repo.bare / "HEAD").read_text().strip().removeprefix("ref: refs/heads/")
    return git.branches(repo.bare)
