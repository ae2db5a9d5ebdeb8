"""The child process of `chunks`: where a file's syntax tree may be cut, and what the file defines.

It reads `LANGUAGE SIZE` and that many bytes, and answers with a line of JSON. The rules know no single language:
grammars name their nodes alike.
"""

import json
import re
import resource
import signal
import sys
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_LINES = 60
_CPU_SECONDS = 10
_MAX_DEPTH = 40

_HOLDER = re.compile(
    r"(abstract_)?(class|struct|union|enum|interface|trait|impl|object|module|mod|namespace|protocol|record|contract"
    r"|internal_module|message|service)(_(definition|declaration|item|specifier|interface|implementation))?"
)
_LEAF = re.compile(
    r"(\w+_)?(function|method|constructor|macro|subroutine|type|type_alias)_(definition|declaration|item)"
    r"|(singleton_)?method|type_spec|function_signature|method_signature|preproc_function_def|rpc"
)
_VALUE = re.compile(r"assignment(_expression)?|variable_declarator|(const|static)_item|(const|var)_spec|preproc_def")
_WRAPPER = re.compile(
    r"decorated_definition|(export|expression|if|try)_statement|(else|except)_clause|\w*(body|block)(_statement)?"
    r"|declaration(_list)?|(lexical|variable|type|const|var|template|ambient|field|field_declaration)_(declaration|list)"
    r"|preproc_(if|ifdef|else)|linkage_specification|file_scoped_namespace_declaration"
)
_PREAMBLE = re.compile(r"\w*comment|decorator|attribute_item|annotation")
_FUNCTION = re.compile(r"(arrow_|generator_)?function(_expression|_definition)?|class|lambda")
_NAME = re.compile(rb"[\w$\x80-\xff]+(?=[?!=]?$)")

NodeKind = Literal["holder", "leaf", "value", "wrapper", "preamble", "other"]
Definition = tuple[int, str, str, bool]
"""Its line from 0, its name, the name of what holds it, and whether it is a mere value."""


@cache
def _kind(node_type: str) -> NodeKind:
    kinds: dict[NodeKind, re.Pattern[str]] = {
        "wrapper": _WRAPPER,
        "holder": _HOLDER,
        "leaf": _LEAF,
        "value": _VALUE,
        "preamble": _PREAMBLE,
    }
    return next((kind for kind, pattern in kinds.items() if pattern.fullmatch(node_type)), "other")


def _name(node: "Node") -> str:
    named = None
    # C keeps a function's name at the bottom of nested declarators, and Rust names an `impl` by its type.
    while inner := next(filter(None, map((named or node).child_by_field_name, ("name", "declarator", "left"))), None):
        named = inner
    named = named or node.child_by_field_name("type")
    named = named or next((each for each in node.named_children if each.type.endswith(("identifier", "name"))), None)
    found = named and _NAME.search((named.text or b"")[:300].partition(b"<")[0])
    return found[0].decode(errors="replace") if found else ""


def _is_function(value: "Node") -> bool:
    assigned = value.child_by_field_name("value") or value.child_by_field_name("right")
    return bool(assigned and _FUNCTION.fullmatch(assigned.type))


def _definitions(node: "Node", holder: str, depth: int) -> Iterator[Definition]:
    kind = _kind(node.type)
    is_long = node.end_point[0] - node.start_point[0] >= MAX_LINES
    # `struct x *y` only mentions a type.
    is_mention = node.type.endswith("_specifier") and not node.child_by_field_name("body")
    if kind in ("holder", "leaf", "value") and not is_mention and (name := _name(node)):
        yield node.start_point[0], name, holder, kind == "value" and not _is_function(node)
        holder = name if kind == "holder" else holder
    # A long call may be a wrapper around a whole module.
    if depth < _MAX_DEPTH and (kind in ("holder", "wrapper") or (is_long and kind == "other")):
        for child in node.named_children:
            yield from _definitions(child, holder, depth + 1)


def _cuts(node: "Node", depth: int) -> Iterator[tuple[int, int]]:
    """Lines before which a chunk may begin, each with its depth in the tree. Comments stay with what follows."""
    end, attached = node.start_point[0], False
    for child in node.named_children:
        first, (last, column) = child.start_point[0], child.end_point
        if first > end and not (attached and first == end + 1):
            yield first, depth
        if last - first >= MAX_LINES and depth < _MAX_DEPTH:
            yield from _cuts(child, depth + 1)
        end, attached = last - (column == 0), _kind(child.type) == "preamble"


@cache
def _parser(language: str) -> "Parser":
    from semble_grammars import get_parser  # type: ignore[import-untyped]

    parser: Parser = get_parser(language)
    return parser


def outline(language: str, text: bytes) -> tuple[list[tuple[int, int]], list[Definition]]:
    root = _parser(language).parse(text).root_node
    return list(_cuts(root, 0)), [each for child in root.named_children for each in _definitions(child, "", 0)]


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while heading := sys.stdin.buffer.readline().split():
        # Nothing handles this signal, so it ends a parser that is stuck.
        signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
        print(json.dumps(outline(heading[0].decode(), sys.stdin.buffer.read(int(heading[1])))), flush=True)
