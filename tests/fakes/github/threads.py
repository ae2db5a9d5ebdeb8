"""Review threads, which only GraphQL knows."""

import re
from functools import partial

from tests.fakes.github import shapes

MUTATION = re.compile(
    r"mutation\(\$id: ID!\) \{ ((?:un)?resolveReviewThread)\(input: \{threadId: \$id\}\) "
    r"\{ thread \{ isResolved \} \} \}"
)
QUERY = (
    "query($owner: String!, $name: String!, $number: Int!, $after: String) { repository(owner: $owner, name: $name) { "
    "pullRequest(number: $number) { reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor } "
    "nodes { id isResolved resolvedBy { login } comments(first: 1) { nodes { fullDatabaseId reactions(first: 20) { "
    "nodes { content user { login } } } } } } } } } }"
)


class Threads:
    def thread_operation(self, query):
        if mutation := MUTATION.fullmatch(query):
            return partial(self._set_resolved, mutation[1])
        return self._list_threads if query == QUERY else None

    def resolve_thread(self, top, by):
        top.resolved_by, pull = by, top.review.pull
        thread = {"node_id": f"PRRT_{top.id}", "comments": [shapes.review_comment(top)]}
        self._emit(
            "pull_request_review_thread", "resolved", pull.repo, by, thread=thread, pull_request=shapes.pull(pull)
        )

    def _list_threads(self, caller, owner, name, number, after):
        pull = self.pull(self._find(f"{owner}/{name}", caller), number)
        tops, start = [each for each in pull.review_comments if not each.reply_to], int(after or 0)
        end = start + min(self.page_size, 100)
        threads = {
            "pageInfo": {"hasNextPage": end < len(tops), "endCursor": str(end)},
            "nodes": list(map(_thread, tops[start:end])),
        }
        return {"data": {"repository": {"pullRequest": {"reviewThreads": threads}}}}

    def _set_resolved(self, name, caller, id):
        comments = [each for pull in self.pulls if caller.sees(pull.repo) for each in pull.review_comments]
        if not (top := next((each for each in comments if f"PRRT_{each.id}" == id), None)):
            kind, message = "NOT_FOUND", f"Could not resolve to a node with the global id of '{id}'"
        elif not caller.allows("contents", "write"):
            kind, message = "FORBIDDEN", caller.refusal
        else:
            top.resolved_by = caller.user if name == "resolveReviewThread" else None
            return {"data": {name: {"thread": {"isResolved": top.resolved_by is not None}}}}
        return {"data": {name: None}, "errors": [{"type": kind, "path": [name], "message": message}]}


def _thread(top):
    reactions = [{"content": content, "user": {"login": user.login}} for user, content in top.reactions]
    return {
        "id": f"PRRT_{top.id}",
        "isResolved": top.resolved_by is not None,
        "resolvedBy": top.resolved_by and {"login": top.resolved_by.login},
        "comments": {"nodes": [{"fullDatabaseId": str(top.id), "reactions": {"nodes": reactions}}]},
    }
