"""Lists in pages, joined by the Link header."""

from urllib.parse import urlencode

from tests.fakes.github.records import Refusal

DEFAULT_SIZE = 30


def paged(operation, reply, url, query, largest):
    """One page of a reply that is a list or holds one, and the headers that lead to the others."""
    if ("query", "per_page") not in operation.parameters:
        return reply, {}
    key = None if isinstance(reply, list) else next(name for name, value in reply.items() if isinstance(value, list))
    size = min(int(query.get("per_page", 0)) or DEFAULT_SIZE, largest)
    cut = _by_cursor if ("query", "cursor") in operation.parameters else _by_number
    items, links = cut(reply[key] if key else reply, query, size)
    link = ", ".join(f'<{url}?{urlencode(query | change)}>; rel="{name}"' for name, change in links.items())
    return reply | {key: items} if key else items, {"Link": link} if link else {}


def _by_number(items, query, size):
    page, last = max(int(query.get("page", 1)), 1), -(-len(items) // size)
    pages = {"prev": page - 1} if page > 1 else {}
    pages |= {"next": page + 1, "last": last} if page < last else {}
    pages |= {"first": 1} if page > 1 else {}
    return items[size * (page - 1) : size * page], {name: {"page": number} for name, number in pages.items()}


def _by_cursor(items, query, size):
    if "cursor" in query:
        last_seen = query["cursor"].removeprefix("v1_")
        if not last_seen.isdigit():
            raise Refusal(422, "Invalid cursor")
        items = [item for item in items if item["id"] < int(last_seen)]
    return items[:size], {"next": {"cursor": f"v1_{items[size - 1]['id']}"}} if len(items) > size else {}
