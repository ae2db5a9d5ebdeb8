"""Reviews, their threads, and requests for them."""

import re

from tests.fakes.github import diffs, git, shapes
from tests.fakes.github.issues import check_comment, in_order
from tests.fakes.github.records import Refusal, Review, ReviewComment, find, invalid, updated_since

HUNK = re.compile(r"@@ -\S+ \+(\d+)")


class Reviews:
    def add_review(self, pull, comments, body, state, by):
        """`comments` are (path, line, text). `state` is COMMENTED, CHANGES_REQUESTED or APPROVED."""
        if by is pull.user and state != "COMMENTED":
            raise Refusal(422, "Can not approve or request changes on your own pull request")
        review = Review(pull, by, body, state, pull.sha)
        inline = [
            ReviewComment(review, text, path, line, _hunk(pull, path, line), pull.sha) for path, line, text in comments
        ]
        self._submit(review, inline)

    def add_reply(self, pull, comment_id, body, by):
        """As on GitHub, a reply comes inside a review of its own that says nothing."""
        top = find(pull.review_comments, id=int(comment_id))
        if top.reply_to:
            raise invalid(
                "PullRequestReviewComment", field="in_reply_to", message="Replies to replies are not supported"
            )
        check_comment("PullRequestReviewComment", body)
        review = Review(pull, by, "", "COMMENTED", pull.sha)
        reply = ReviewComment(review, body, top.path, top.line, top.hunk, top.sha, top.id)
        self._submit(review, [reply])
        return reply

    def pulls_create_review(self, repo, pull_number, body, caller, **_):
        pull = self.pull(repo, pull_number)
        sha = body.get("commit_id", pull.sha)
        if body.get("event") != "COMMENT" or not body.get("body"):
            raise Refusal(422, "This fake takes only a review that is a COMMENT with a body")
        if sha not in git.run(repo.bare, "rev-list", f"{pull.base_sha}..{pull.sha}").split():
            raise Refusal(422, "The commitOID is not part of the pull request")
        shown = diffs.shown(repo.bare, pull.base_sha, sha)
        review, inline = Review(pull, caller.user, body["body"], "COMMENTED", sha), []
        check_comment("PullRequestReview", body["body"])
        for each in body.get("comments", ()):
            check_comment("PullRequestReviewComment", each["body"])
            if problem := diffs.objection(shown, each):
                self.violations.append(f"pulls/create-review: {problem}: {each['path']}:{each.get('line')}")
                raise Refusal(422, problem)
            place = {"start_line": each.get("start_line"), "side": each.get("side", "RIGHT")}
            inline.append(ReviewComment(review, each["body"], each["path"], each["line"], "", sha, **place))
        self._submit(review, inline)
        return 200, shapes.review(review)

    def pulls_update_review_comment(self, repo, comment_id, body, **_):
        comment = find([each for pull in repo.pulls for each in pull.review_comments], id=int(comment_id))
        check_comment("PullRequestReviewComment", body["body"])
        comment.body = body["body"]
        return 200, shapes.review_comment(comment)

    def pulls_list_reviews(self, repo, pull_number, **_):
        return 200, [shapes.review(review) for review in self.pull(repo, pull_number).reviews]

    def pulls_list_review_comments(self, repo, pull_number, query, **_):
        comments = updated_since(self.pull(repo, pull_number).review_comments, query)
        ordered = in_order(comments, query if "sort" in query else {}, "asc")
        return 200, [shapes.review_comment(comment) for comment in ordered]

    def pulls_create_reply_for_review_comment(self, repo, pull_number, comment_id, body, caller, **_):
        reply = self.add_reply(self.pull(repo, pull_number), comment_id, body["body"], caller.user)
        return 201, shapes.review_comment(reply)

    def pulls_request_reviewers(self, repo, pull_number, body, caller, **_):
        pull, body = self.pull(repo, pull_number), body or {}
        wanted = [self.users.get(login.lower()) for login in body.get("reviewers", ())]
        if pull.user in wanted:
            raise Refusal(422, "Review cannot be requested from pull request author.")
        if body.get("team_reviewers") or not all(user and user.role != "none" for user in wanted):
            raise Refusal(422, "Reviews may only be requested from collaborators.")
        for user in wanted:
            if user not in pull.reviewers:
                pull.reviewers.append(user)
                self._changed(pull, "review_requested", caller.user, requested_reviewer=shapes.user(user))
        return 201, shapes.pull(pull)

    def _submit(self, review, comments):
        pull, by = review.pull, review.user
        pull.reviews.append(review)
        pull.review_comments += comments
        pull.reviewers = [user for user in pull.reviewers if user is not by]
        pull.touch()
        # Unlike the API, the webhook has the state in lower case, and null for an empty body.
        shape = shapes.review(review) | {"state": review.state.lower(), "body": review.body or None}
        on = {"pull_request": shapes.pull(pull)}
        self._emit("pull_request_review", "submitted", pull.repo, by, review=shape, **on)
        for comment in comments:
            self._emit(
                "pull_request_review_comment", "created", pull.repo, by, comment=shapes.review_comment(comment), **on
            )


def _hunk(pull, path, line):
    """The diff from the start of the line's hunk down to the line."""
    diff = git.run(pull.repo.bare, "diff", f"{pull.base_sha}...{pull.sha}", "--", f":(literal){path}")
    rows, number = [], None
    for row in diff.split("\n"):
        if start := HUNK.match(row):
            rows, number = [row], int(start[1]) - 1
        elif number is not None:
            rows.append(row)
            number += not row.startswith(("-", "\\"))
            if number == line:
                return "\n".join(rows)
    raise invalid("PullRequestReviewComment", field="line", message=f"{path}:{line} must be part of the diff")
