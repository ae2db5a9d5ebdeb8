"""Who is calling, and what each operation and event asks of them."""

import base64
import json
import time
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from tests.fakes.github.records import Consent, Refusal, Token, User

ANYONE, JWT, INSTALLATION, PERSON = "anyone", "jwt", "installation", "person"
# The operations of the fake, each with the kind of caller or the permission that it needs.
NEEDS = {
    "actions/download-job-logs-for-workflow-run": "actions:read",
    "apps/create-from-manifest": ANYONE,
    "apps/create-installation-access-token": JWT,
    "apps/get-authenticated": JWT,
    "apps/get-repo-installation": JWT,
    "apps/list-installations": JWT,
    "apps/list-repos-accessible-to-installation": INSTALLATION,
    "apps/list-webhook-deliveries": JWT,
    "apps/redeliver-webhook-delivery": JWT,
    "apps/revoke-installation-access-token": INSTALLATION,
    "checks/create": "checks:write",
    "checks/list-annotations": "checks:read",
    "checks/list-for-ref": "checks:read",
    "checks/update": "checks:write",
    "issues/add-assignees": "issues:write",
    "issues/add-labels": "issues:write",
    "issues/delete-comment": "issues:write",
    "issues/list-labels-for-repo": "issues:read",
    "issues/remove-assignees": "issues:write",
    "issues/remove-label": "issues:write",
    "issues/update": "issues:write",
    # These ask for `issues` or `pull_requests` themselves, once they know which the number is.
    "issues/create-comment": "metadata:read",
    "issues/get": "metadata:read",
    "issues/list-comments": "metadata:read",
    "issues/list-events": "metadata:read",
    "issues/update-comment": "metadata:read",
    "issues/list-for-repo": "issues:read",
    "meta/get": ANYONE,
    "pulls/create": "pull_requests:write",
    "pulls/create-reply-for-review-comment": "pull_requests:write",
    "pulls/create-review": "pull_requests:write",
    "pulls/get": "pull_requests:read",
    "pulls/list": "pull_requests:read",
    "pulls/list-commits": "pull_requests:read",
    "pulls/list-review-comments": "pull_requests:read",
    "pulls/list-reviews": "pull_requests:read",
    "pulls/request-reviewers": "pull_requests:write",
    "pulls/update": "pull_requests:write",
    "pulls/update-review-comment": "pull_requests:write",
    "repos/create-commit-status": "statuses:write",
    "repos/get": "metadata:read",
    "repos/get-collaborator-permission-level": "metadata:read",
    "repos/get-combined-status-for-ref": "statuses:read",
    "repos/list-for-authenticated-user": PERSON,
    "users/get-authenticated": PERSON,
}
# The events that an App may subscribe to, each with the permission that it needs.
EVENT_NEEDS = {
    "check_run": "checks",
    "check_suite": "checks",
    "create": "contents",
    "delete": "contents",
    "issue_comment": "issues",
    "issues": "issues",
    "label": "metadata",
    "pull_request": "pull_requests",
    "pull_request_review": "pull_requests",
    "pull_request_review_comment": "pull_requests",
    "pull_request_review_thread": "pull_requests",
    "push": "contents",
    "repository": "metadata",
    "status": "statuses",
    "workflow_job": "actions",
    "workflow_run": "actions",
}
# Every App gets these, and none may ask for them.
APP_EVENTS = ("installation", "installation_repositories", "ping")
SENT_EVENTS = (*APP_EVENTS, *(name for name in EVENT_NEEDS if not name.startswith(("workflow", "label"))))
JWT_SECONDS = 600
UNDECODABLE = "A JSON web token could not be decoded"


@dataclass
class Caller:
    user: User
    permissions: dict
    token: Token | None = None
    """None for a person's token."""
    consent: Consent | None = None
    """Where a person signed in."""

    def allows(self, permission, level):
        return grants(self.permissions, permission, level)

    def require(self, permission, level):
        if not self.allows(permission, level):
            raise Refusal(403, self.refusal, headers={"X-Accepted-GitHub-Permissions": f"{permission}={level}"})

    @property
    def refusal(self):
        return f"Resource not accessible by {'integration' if self.token or self.consent else 'personal access token'}"

    def sees(self, repo):
        if self.consent:
            return self.consent.reaches(repo)
        if not self.token:
            return True
        narrowed = self.token.repository_ids
        return repo not in self.token.installation.removed and (narrowed is None or repo.id in narrowed)


def grants(permissions, permission, level):
    return (permission, level) == ("metadata", "read") or permissions.get(permission) in (level, "write")


def check_jwt(authorization, app):
    scheme, _, jwt = authorization.partition(" ")
    try:
        header, claims, signature = map(_decode, jwt.split("."))
        header, claims = dict(json.loads(header)), dict(json.loads(claims))
    except (ValueError, TypeError):
        raise Refusal(401, UNDECODABLE) from None
    if scheme.lower() != "bearer" or header.get("alg") != "RS256":
        raise Refusal(401, UNDECODABLE)
    if not app or claims.get("iss") not in (app.id, str(app.id), app.client_id):
        raise Refusal(401, "'Issuer' claim ('iss') must be the id or the client id of an App")
    try:
        app.key.public_key().verify(signature, jwt.rpartition(".")[0].encode(), padding.PKCS1v15(), hashes.SHA256())
    except InvalidSignature:
        raise Refusal(401, UNDECODABLE) from None
    issued, expires, now = claims.get("iat"), claims.get("exp"), time.time()
    if not isinstance(issued, int) or issued > now:
        raise Refusal(401, "'Issued at' claim ('iat') must be an Integer representing a time in the past")
    if not isinstance(expires, int) or expires <= now:
        raise Refusal(401, "'Expiration time' claim ('exp') must be a numeric value representing a future time")
    if expires > now + JWT_SECONDS:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")


def _decode(part):
    if set(part) & set("=+/"):
        raise ValueError("not base64url without padding")
    return base64.urlsafe_b64decode(part + "==")
