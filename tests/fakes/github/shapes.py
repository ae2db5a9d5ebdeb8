"""Records as JSON. A shape has the fields of all its uses, and the description picks those of each."""

import zlib

from tests.fakes.github import git
from tests.fakes.github.records import Pull


def user(who):
    return who and {"login": who.login, "id": who.id, "node_id": f"U_{who.id}", "type": who.type}


def account(login, kind="Organization"):
    return {"login": login, "id": zlib.crc32(login.encode()), "type": kind}


def dates(record):
    return {"created_at": record.created_at, "updated_at": record.updated_at}


def authored(record):
    return dates(record) | {"user": user(record.user), "author_association": record.user.association}


def repository(repo):
    if repo is None:
        return None
    is_fork = repo.bare is None
    return dates(repo) | {
        "id": repo.id,
        "node_id": f"R_{repo.id}",
        "name": repo.name,
        "full_name": repo.full_name,
        "owner": account(repo.owner, "User" if is_fork else "Organization"),
        "private": True,
        "visibility": "private",
        "fork": is_fork,
        "archived": repo.archived,
        "has_issues": True,
        "url": repo.api_url,
        "html_url": repo.url,
        "clone_url": f"{repo.url}.git",
        "default_branch": repo.default_branch,
    }


def label(name):
    return {"id": zlib.crc32(name.encode()), "name": name, "color": "ededed"}


def issue(found):
    shape = _conversation(found) | {"id": found.id, "url": f"{found.repo.api_url}/issues/{found.number}"}
    if not isinstance(found, Pull):
        return shape | {"node_id": f"I_{found.id}", "state_reason": "completed" if found.closed_at else None}
    links = {"url": _pull_url(found), "html_url": found.url, "merged_at": _merged_at(found)}
    links |= {"diff_url": f"{found.url}.diff", "patch_url": f"{found.url}.patch"}
    return shape | {"node_id": found.node_id, "draft": found.draft, "pull_request": links}


def pull(found):
    def side(owner, branch, sha, repo):
        shape = repository(repo)
        return {"label": f"{owner}:{branch}", "ref": branch, "sha": sha, "repo": shape, "user": repo and shape["owner"]}

    return _conversation(found) | {
        "id": found.pull_id,
        "node_id": found.node_id,
        "url": _pull_url(found),
        "issue_url": f"{found.repo.api_url}/issues/{found.number}",
        "draft": found.draft,
        "head": side(found.head_owner, found.head, found.sha, found.head_repo),
        "base": side(found.repo.owner, found.base, found.base_sha, found.repo),
        "merged": found.merged,
        "merged_at": _merged_at(found),
        "merged_by": user(found.merged_by),
        "merge_commit_sha": found.merge_commit_sha,
        "mergeable": found.mergeable,
        "mergeable_state": {None: "unknown", True: "clean", False: "dirty"}[found.mergeable],
        "requested_reviewers": [user(reviewer) for reviewer in found.reviewers],
        "review_comments": len(found.review_comments),
    }


def comment(found):
    api_url = found.issue.repo.api_url
    return authored(found) | {
        "id": found.id,
        "node_id": f"IC_{found.id}",
        "body": found.body,
        "url": f"{api_url}/issues/comments/{found.id}",
        "html_url": f"{found.issue.url}#issuecomment-{found.id}",
        "issue_url": f"{api_url}/issues/{found.issue.number}",
    }


def review(found):
    return authored(found) | {
        "id": found.id,
        "node_id": f"PRR_{found.id}",
        "body": found.body,
        "state": found.state,
        "commit_id": found.sha,
        "submitted_at": found.created_at,
        "html_url": f"{found.pull.url}#pullrequestreview-{found.id}",
        "pull_request_url": _pull_url(found.pull),
    }


def review_comment(found):
    on = found.review.pull
    is_outdated = on.sha != found.sha and _line(found, on.sha) != _line(found, found.sha)
    return authored(found) | {
        "id": found.id,
        "node_id": f"PRRC_{found.id}",
        "pull_request_review_id": found.review.id,
        "in_reply_to_id": found.reply_to,
        "body": found.body,
        "path": found.path,
        "diff_hunk": found.hunk,
        "line": None if is_outdated else found.line,
        "original_line": found.line,
        "side": found.side,
        "subject_type": "line",
        "commit_id": found.sha if is_outdated else on.sha,
        "original_commit_id": found.sha,
        "url": f"{on.repo.api_url}/pulls/comments/{found.id}",
        "html_url": f"{on.url}#discussion_r{found.id}",
        "pull_request_url": _pull_url(on),
    }


def commit(repo, found, users):
    """An address names an account only if it is that account's."""
    by_email = {f"{login}@example.com": user(who) for login, who in users.items()}
    return {
        "sha": found.sha,
        "html_url": f"{repo.url}/commit/{found.sha}",
        "commit": {
            "message": found.message,
            "tree": {"sha": found.tree},
            "author": {"name": found.author, "email": found.email, "date": found.date},
            "committer": {"name": found.committer, "email": found.committer_email, "date": found.committed},
        },
        "author": by_email.get(found.email),
        "committer": by_email.get(found.committer_email),
        "parents": [{"sha": parent} for parent in found.parents.split()],
    }


def pushed_commit(repo, found):
    return {
        "id": found.sha,
        "tree_id": found.tree,
        "distinct": True,
        "message": found.message,
        "timestamp": found.committed,
        "url": f"{repo.url}/commit/{found.sha}",
        "author": {"name": found.author, "email": found.email},
        "committer": {"name": found.committer, "email": found.committer_email},
    }


def status(found):
    fields = ("id", "state", "context", "description", "target_url")
    return dates(found) | {name: getattr(found, name) for name in fields} | {"creator": user(found.user)}


def check_run(found):
    fields = ("id", "name", "head_sha", "status", "conclusion", "external_id", "started_at", "completed_at")
    page = f"runs/{found.id}" if found.log is None else f"actions/runs/{found.suite_id}/job/{found.id}"
    url, suite = f"{found.repo.api_url}/check-runs/{found.id}", check_suite(found)
    counted = {"annotations_count": len(found.annotations), "annotations_url": f"{url}/annotations"}
    return {name: getattr(found, name) for name in fields} | {
        "url": url,
        "html_url": f"{found.repo.url}/{page}",
        "details_url": found.details_url or f"{found.repo.url}/{page}",
        "output": found.output | counted,
        "app": suite["app"],
        "check_suite": suite,
        "pull_requests": suite["pull_requests"],
    }


def check_suite(run):
    """The suite that a check run is in. Pull requests from forks are never listed."""
    repo = run.repo
    latest = {other.name: other for other in repo.check_runs if other.suite_id == run.suite_id}.values()
    is_done = all(other.conclusion for other in latest)
    has_failed = any(other.conclusion not in ("success", "neutral", "skipped") for other in latest)
    pulls = [on for on in repo.pulls if (on.sha, on.state, on.head_repo) == (run.head_sha, "open", repo)]
    return dates(run) | {
        "id": run.suite_id,
        "head_sha": run.head_sha,
        "head_branch": next((branch for branch, tip in repo.tips.items() if tip == run.head_sha), None),
        "status": "completed" if is_done else "in_progress",
        "conclusion": ("failure" if has_failed else "success") if is_done else None,
        "app": app(run.app, repo.site),
        "pull_requests": [pull(on) for on in pulls],
    }


def app(found, site):
    return dates(found) | {
        "id": found.id,
        "client_id": found.client_id,
        "slug": found.slug,
        "name": found.name,
        "owner": account(found.owner),
        "html_url": f"{site}/apps/{found.slug}",
        "permissions": found.permissions,
        "events": found.hook.events,
    }


def installation(of, site):
    found, owner = of.installation, account(of.owner)
    return dates(found) | {
        "id": found.id,
        "app_id": of.id,
        "app_slug": of.slug,
        "account": owner,
        "target_id": owner["id"],
        "target_type": owner["type"],
        "html_url": f"{site}/organizations/{of.owner}/settings/installations/{found.id}",
        "access_tokens_url": f"{site}/api/v3/app/installations/{found.id}/access_tokens",
        "repositories_url": f"{site}/api/v3/installation/repositories",
        "repository_selection": "selected" if found.removed else "all",
        "permissions": of.permissions,
        "events": of.hook.events,
        "suspended_at": found.suspended_at,
    }


def _conversation(found):
    assignees = [user(assignee) for assignee in found.assignees]
    return authored(found) | {
        "number": found.number,
        "title": found.title,
        "body": found.body,
        "state": found.state,
        "locked": False,
        "closed_at": found.closed_at,
        "html_url": found.url,
        "repository_url": found.repo.api_url,
        "comments_url": f"{found.repo.api_url}/issues/{found.number}/comments",
        "comments": len(found.comments),
        "labels": [label(name) for name in found.labels],
        "assignee": next(iter(assignees), None),
        "assignees": assignees,
    }


def _pull_url(found):
    return f"{found.repo.api_url}/pulls/{found.number}"


def _merged_at(found):
    return (found.closed_at or found.updated_at) if found.merged else None


def _line(found, sha):
    """The commented line as it reads in a commit."""
    text = git.run(found.review.pull.repo.bare, "grep", "-hn", "", sha, "--", f":(literal){found.path}") or ""
    return text.split("\n")[found.line - 1 : found.line]
