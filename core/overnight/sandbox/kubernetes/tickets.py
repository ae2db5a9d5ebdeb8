"""A sandbox's egress rules, signed by a worker. Its runner shows them to the gateway; its commands never see them."""

import base64
import hmac
import time

from pydantic import BaseModel

from overnight.sandbox.types import Egress

MAX_BYTES = 1024 * 1024
# Every command brings a new one. Services and the longest command must not outlast the last.
_VALID_SECONDS = 8 * 24 * 3600


class Ticket(BaseModel):
    sandbox: str
    egress: Egress
    listed: frozenset[str]
    expires: float


def issue(key: bytes, sandbox: str, egress: Egress, listed: frozenset[str]) -> str:
    ticket = Ticket(sandbox=sandbox, egress=egress, listed=listed, expires=time.time() + _VALID_SECONDS)
    body = base64.b64encode(ticket.model_dump_json().encode())
    return (body + b"." + _signature(key, body)).decode()


def honour(key: bytes, line: bytes) -> Ticket | None:
    body, _, signature = line.strip().partition(b".")
    if not hmac.compare_digest(signature, _signature(key, body)):
        return None
    ticket = Ticket.model_validate_json(base64.b64decode(body))
    return ticket if ticket.expires > time.time() else None


def _signature(key: bytes, body: bytes) -> bytes:
    return hmac.new(key, b"ticket " + body, "sha256").hexdigest().encode()
