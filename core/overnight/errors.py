"""Failures that a person can act on. Anything else that is raised is a bug in Overnight."""

import errno

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
REPOSITORY_FAULTS = ("repository_", "invalid_branch", "invalid_repository")
"""How the codes start that are about one repository or ref, and so need not stop work on others."""
FORGE_DENIALS = ("forge_unauthorized", "forge_forbidden")
"""A person can mend these, by renewing a token or widening its rights."""


class OvernightError(Exception):
    """`code` is stable and safe to log anywhere. `message` names the cause and the fix."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class InputError(OvernightError):
    """Wrong usage or configuration: HTTP 400, exit status 2."""


class NotFoundError(InputError):
    """HTTP 404."""


class ConflictError(InputError):
    """The request is well formed but the state does not allow it: HTTP 409."""


class ForbiddenError(InputError):
    """HTTP 403."""


class GoneError(InputError):
    """HTTP 410."""


class TransientError(OvernightError):
    """Worth another try. Only the workflow retries, so that attempts never multiply."""

    def __init__(self, code: str, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(code, message)
        self.retry_after = retry_after


class UnavailableError(TransientError):
    """A store of our own is down: HTTP 503."""


class UnreachableError(TransientError):
    """A repository does not answer. Its address may be wrong, so a person who is waiting gets HTTP 400."""


class FencedError(OvernightError):
    """A newer attempt has taken over; this one must stop."""


def disk_full() -> UnavailableError:
    return UnavailableError("storage_failed", "The server's disk is full. Free some space.")
