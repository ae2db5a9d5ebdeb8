"""A provider's failure as one of ours: whether to try again, and else what to change."""

import re

from pydantic_ai import exceptions as library

from overnight import answers
from overnight.errors import OvernightError, TransientError
from overnight.models.providers.base import Provider
from overnight.models.types import ContextOverflowError
from overnight.retry_after import requested_wait
from overnight.text import headline

MAX_RETRY_AFTER_SECONDS = 3600

_OVERFLOW = re.compile(
    "prompt (is )?too long|exceed context limit|context_length_exceeded|exceeds the context window"
    "|maximum context length|exceeds the available context size|request_too_large",
    re.IGNORECASE,
)
_BILLING = re.compile("insufficient_quota|credit balance|billing_|usage limits|spend(ing)? limit", re.IGNORECASE)
_WORTH_RETRYING = (408, 409, 429)
_SHORTEST_KEY = 8  # Anything shorter is a placeholder for a server that needs no key.


def explain(error: Exception, provider: Provider) -> OvernightError:
    if isinstance(cause := _root(error), answers.TooLargeError):
        return unavailable(provider, str(cause))
    said = _words(error, provider)
    if isinstance(error, library.ModelConnectionError):
        if error.phase == "connect":
            return TransientError(
                "model_unreachable",
                f"No connection could be made to {provider.name} ({_words(_root(error), provider) or 'timed out'}). "
                f"Check {provider.url_variable}, the network, and that the server is running.",
            )
        if isinstance(error, library.ModelTimeoutError):
            said = "it was silent for longer than OVERNIGHT_MODEL_TIMEOUT"
        return unavailable(provider, said)
    if not isinstance(error, library.ModelAPIError):
        return unavailable(provider, f"its answer could not be read ({said})")
    return _lasting(error, provider, said) or unavailable(
        provider, said, requested_wait(getattr(error, "headers", None) or {}, MAX_RETRY_AFTER_SECONDS)
    )


def unavailable(provider: Provider, cause: str, wait: float | None = None) -> TransientError:
    return TransientError("model_unavailable", f"{provider.name} did not answer: {cause}", retry_after=wait)


def overflow(provider: Provider, evidence: str) -> ContextOverflowError:
    return ContextOverflowError(
        "context_overflow",
        f"The conversation no longer fits the window of {provider.name}. Use a model or server with a larger one, "
        f"or split the task. The sign: {evidence}",
    )


def _lasting(error: library.ModelAPIError, provider: Provider, said: str) -> OvernightError | None:
    status: int | None = getattr(error, "status_code", None)
    everything = f"{error.message} {error.body}"
    if status == 402 or isinstance(error, library.ModelQuotaExceededError) or _BILLING.search(everything):
        return OvernightError(
            "model_billing",
            f"The account behind {provider.key_variable} is out of credit or over its limit. "
            f"Add credit or raise the limit. The provider said: {said}",
        )
    if status in (401, 403):
        # Providers quote part of a wrong key, so their words are left out.
        cause = f"refused the key in {provider.key_variable}" if provider.key else "needs a key"
        return OvernightError(
            "model_auth",
            f"{provider.name} {cause} (HTTP {status}). Set {provider.key_variable} to a key that may use this model.",
        )
    too_long = status == 413 or isinstance(error, library.ModelContextWindowExceededError)
    if too_long or (status != 429 and _OVERFLOW.search(everything)):
        return overflow(provider, said)
    if status == 404 or isinstance(error, library.ModelNotFoundError):
        return OvernightError(
            "model_not_found",
            f"{provider.name} was not found. Check the name in OVERNIGHT_MODEL, and {provider.url_variable} if it is "
            f"set: for most servers it ends in /v1. The server said: {said}",
        )
    if status is None:
        lasting = isinstance(error, library.ModelRequestRejectedError)
    else:
        lasting = status < 500 and status not in _WORTH_RETRYING
    if lasting:
        return OvernightError(
            "model_rejected",
            f"{provider.name} refused the request. Check OVERNIGHT_MODEL and {provider.url_variable}, and that the "
            f"model can call tools. The server said: {said}",
        )
    return None


def _root(error: BaseException) -> BaseException:
    return _root(error.__cause__) if error.__cause__ else error


def _words(error: BaseException, provider: Provider) -> str:
    said = getattr(error, "body", None) or str(error)
    while isinstance(said, dict) and (inner := said.get("error") or said.get("message") or said.get("detail")):
        said = inner
    text = " ".join(str(said).split())
    if provider.key and len(provider.key) >= _SHORTEST_KEY:
        text = text.replace(provider.key.get_secret_value(), "[key]")
    status = f"HTTP {error.status_code}, " if isinstance(error, library.ModelHTTPError) else ""
    return status + headline(text, 400)
