"""Issues, and what pull requests share with them: comments, labels, assignees and state."""

import re

from tests.fakes.github import shapes
from tests.fakes.github.records import Comment, Issue, Pull, Refusal, find, invalid, next_id, timestamp, updated_since

LIMITS = {"title": 256, "body": 65536}
CLOSING = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +([\w.-]+/[\w.-]+)?#(\d+)\b", re.IGNORECASE)
UNMODELLED_FILTERS = {"milestone", "type", "mentioned", "issue_field_values"}


class Issues:
    def open_issue(self, repo, title, body, by):
        check_text("Issue", title=title, body=body)
        issue = Issue(repo=repo, number=len(repo.issues) + 1, title=title, body=body or None, user=by)
        repo.issues.append(issue)
        self._changed(issue, "opened", by)
        return issue

    def add_comment(self, issue, body, by):
        check_comment("IssueComment", body)
        issue.comments.append(Comment(issue, by, body))
        self._comment_changed(issue.comments[-1], "created", by)
        return issue.comments[-1]

    def edit_comment(self, comment, body, by):
        check_comment("IssueComment", body)
        old, comment.body = comment.body, body
        if old != body:
            comment.touch()
            self._comment_changed(comment, "edited", by, changes={"body": {"from": old}})

    def delete_comment(self, comment, by):
        comment.issue.comments.remove(comment)
        self._comment_changed(comment, "deleted", by)

    def add_label(self, issue, name, by):
        _require_triage(by)
        # GitHub makes a label that it does not have.
        issue.repo.labels += [name] * (name not in issue.repo.labels)
        if name not in issue.labels:
            issue.labels.append(name)
            self._record(issue, "labeled", by, label=shapes.label(name))

    def remove_label(self, issue, name, by):
        if name not in issue.labels:
            raise Refusal(404, "Label does not exist")
        issue.labels.remove(name)
        self._record(issue, "unlabeled", by, label=shapes.label(name))

    def assign(self, issue, assignee, by):
        _require_triage(by)
        if assignee not in issue.assignees:
            issue.assignees.append(assignee)
            self._record(issue, "assigned", by, assignee=shapes.user(assignee), assigner=shapes.user(by))

    def set_state(self, issue, state, by):
        if issue.state == state:
            return
        if isinstance(issue, Pull) and state == "open":
            self._prepare_to_reopen(issue)
        issue.state, issue.closed_at = state, timestamp() if state == "closed" else None
        self._changed(issue, "closed" if state == "closed" else "reopened", by)

    def issues_get(self, repo, issue_number, caller, **_):
        return 200, shapes.issue(_permitted(repo.issue(issue_number), caller, "read"))

    def issues_list_for_repo(self, repo, query, caller, **_):
        assert not query.keys() & UNMODELLED_FILTERS, "the fake does not know this filter"
        found = [issue for issue in updated_since(repo.issues, query) if _matches(issue, query)]
        if not caller.allows("pull_requests", "read"):
            found = [issue for issue in found if not isinstance(issue, Pull)]
        return 200, [shapes.issue(issue) for issue in in_order(found, query, "desc")]

    def issues_list_comments(self, repo, issue_number, query, caller, **_):
        issue = _permitted(repo.issue(issue_number), caller, "read")
        return 200, [shapes.comment(comment) for comment in updated_since(issue.comments, query)]

    def issues_create_comment(self, repo, issue_number, body, caller, **_):
        issue = _permitted(repo.issue(issue_number), caller, "write")
        return 201, shapes.comment(self.add_comment(issue, body["body"], caller.user))

    def issues_update_comment(self, repo, comment_id, body, caller, **_):
        comment = find(repo.comments, id=int(comment_id))
        _permitted(comment.issue, caller, "write")
        self.edit_comment(comment, body["body"], caller.user)
        return 200, shapes.comment(comment)

    def issues_delete_comment(self, repo, comment_id, caller, **_):
        self.delete_comment(find(repo.comments, id=int(comment_id)), caller.user)
        return 204, None

    def issues_update(self, repo, issue_number, body, caller, **_):
        assert body.keys() <= {"state", "state_reason"}, "the fake changes only the state"
        self.set_state(issue := repo.issue(issue_number), body["state"], caller.user)
        return 200, shapes.issue(issue)

    def issues_list_labels_for_repo(self, repo, **_):
        return 200, list(map(shapes.label, repo.labels))

    def issues_add_labels(self, repo, issue_number, body, caller, **_):
        for name in body["labels"]:
            self.add_label(repo.issue(issue_number), name, caller.user)
        return 200, list(map(shapes.label, repo.issue(issue_number).labels))

    def issues_remove_label(self, repo, issue_number, name, caller, **_):
        self.remove_label(issue := repo.issue(issue_number), name, caller.user)
        return 200, list(map(shapes.label, issue.labels))

    def issues_add_assignees(self, repo, issue_number, body, caller, **_):
        """Those who cannot be assigned are passed over in silence."""
        for user in filter(None, map(self.users.get, body["assignees"])):
            if user.role not in ("read", "none"):
                self.assign(repo.issue(issue_number), user, caller.user)
        return 201, shapes.issue(repo.issue(issue_number))

    def issues_remove_assignees(self, repo, issue_number, body, caller, **_):
        issue = repo.issue(issue_number)
        for user in [each for each in issue.assignees if each.login in body["assignees"]]:
            issue.assignees.remove(user)
            self._record(
                issue, "unassigned", caller.user, assignee=shapes.user(user), assigner=shapes.user(caller.user)
            )
        return 200, shapes.issue(issue)

    def issues_list_events(self, repo, issue_number, caller, **_):
        return 200, _permitted(repo.issue(issue_number), caller, "read").events

    def _close_named(self, repo, text, by):
        for name, number in CLOSING.findall(text):
            for issue in repo.issues:
                if issue.number == int(number) and name in ("", repo.full_name) and not isinstance(issue, Pull):
                    self.set_state(issue, "closed", by)

    def _record(self, issue, event, by, **objects):
        # In an `assigned` event GitHub's `actor` is the assignee. Who did it is the `assigner`.
        actor = objects.get("assignee") or shapes.user(by)
        issue.events.append(
            {"id": next_id("event"), "event": event, "actor": actor, "created_at": timestamp()} | objects
        )
        self._changed(issue, event, by, **objects)

    def _changed(self, issue, action, by, **objects):
        issue.touch()
        if isinstance(issue, Pull):
            objects |= {"number": issue.number, "pull_request": shapes.pull(issue)}
            self._emit("pull_request", action, issue.repo, by, **objects)
        else:
            self._emit("issues", action, issue.repo, by, issue=shapes.issue(issue), **objects)

    def _comment_changed(self, comment, action, by, **objects):
        comment.issue.touch()
        objects |= {"issue": shapes.issue(comment.issue), "comment": shapes.comment(comment)}
        self._emit("issue_comment", action, comment.issue.repo, by, **objects)


def check_text(resource, **fields):
    if "title" in fields and not fields["title"].strip():
        raise invalid(resource, field="title", code="missing_field")
    for field, limit in LIMITS.items():
        if len(fields.get(field) or "") > limit:
            raise invalid(resource, field=field, message=f"{field} is too long (maximum is {limit} characters)")


def check_comment(resource, body):
    if not body.strip():
        raise invalid(resource, field="body", message="body cannot be blank")
    check_text(resource, body=body)


def in_order(records, query, default_direction):
    keys = {
        "created": lambda record: record.id,
        "updated": lambda record: (record.updated_at, record.id),
        "comments": lambda record: len(record.comments),
    }
    is_descending = query.get("direction", default_direction) == "desc"
    return sorted(records, key=keys[query.get("sort", "created")], reverse=is_descending)


def _matches(issue, query):
    assignees = [user.login for user in issue.assignees]
    assignees.append("*" if assignees else "none")
    return (
        query.get("state", "open") in (issue.state, "all")
        and set(filter(None, query.get("labels", "").split(","))) <= set(issue.labels)
        and query.get("creator") in (None, issue.user.login)
        and query.get("assignee") in (None, *assignees)
    )


def _permitted(issue, caller, level):
    caller.require("pull_requests" if isinstance(issue, Pull) else "issues", level)
    return issue


def _require_triage(user):
    if user.type != "Bot" and user.role in ("read", "none"):
        raise Refusal(403, "Must have triage access to the repository.")
