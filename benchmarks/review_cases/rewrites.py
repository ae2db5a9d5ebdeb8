"""Edits of Python and JavaScript that keep behaviour. Each rewrite passes over whatever it cannot be sure of."""

import re
import textwrap
from dataclasses import dataclass

from semble_grammars import get_parser

FUNCTIONS = {"function_definition", "function_declaration", "function_expression", "function", "arrow_function"}
BLOCKS = {"block", "statement_block"}
BRACKETS = {"argument_list", "arguments", "tuple", "list", "array"}
# With these, a function's local names are part of what it does.
REFLECTION = re.compile(
    r"\b(locals|vars|eval|exec|_getframe|currentframe)\(|^\s*(global|nonlocal|class) ", re.MULTILINE
)
OPPOSITES = {"is": "is not", "in": "not in", "===": "!=="}
OPPOSITES |= {opposite: operator for operator, opposite in OPPOSITES.items()}
SYNONYMS = {
    "i": "index", "idx": "index", "index": "position", "it": "iterator", "iterator": "source", "ret": "output",
    "rv": "result", "res": "result", "result": "output", "val": "value", "value": "val", "obj": "target",
    "msg": "message", "message": "msg", "n": "count", "token": "tok", "item": "element", "items": "elements",
    "parts": "pieces", "key": "name", "keys": "names", "text": "content", "start": "begin", "end": "stop",
}  # fmt: skip
MOST_LINES = 10
WIDTH = 79


@dataclass(frozen=True)
class Edit:
    path: str
    first: int  # Lines count from 0, and the last is included.
    last: int
    replacements: tuple[tuple[int, int, str], ...]  # Offsets are in bytes.
    kind: str = ""
    names: frozenset[str] = frozenset()  # The variables that it adds or takes away.

    def clashes(self, other):
        overlap = self.first <= other.last and other.first <= self.last
        return self.path == other.path and (overlap or bool(self.names & other.names))


def apply(text, edits):
    source = text.encode()
    for start, end, new in sorted((each for edit in edits for each in edit.replacements), reverse=True):
        source = source[:start] + new.encode() + source[end:]
    return source.decode()


def harmless_edits(path, text):
    source = _Source(path, text)
    rewrites = {
        "assignment": [source.rename],
        "variable_declarator": [source.rename],
        "if_statement": [source.invert_if, source.name_condition, source.nest_conditions],
        "conditional_expression": [source.invert_choice],
        "ternary_expression": [source.invert_choice],
        "return_statement": [source.name_result],
        "comment": [source.tidy_comment],
    } | dict.fromkeys(BRACKETS, (source.rewrap,))
    found = (rewrite(node) for node in _walk(source.root) for rewrite in rewrites.get(node.type, ()))
    return list(dict.fromkeys(edit for edit in found if edit))


def _walk(node):
    yield node
    for child in node.children:
        yield from _walk(child)


def _text(node):
    return node.text.decode()


def _height(node):
    return node.text.count(b"\n") + 1


def _mentions(node, name):
    return len(re.findall(rf"\b{re.escape(name)}\b", _text(node)))


def _function(node):
    """The function around `node`, if its local names are its own business."""
    while node and node.type not in FUNCTIONS:
        node = node.parent
    return node if node and not REFLECTION.search(_text(node)) else None


def _fresh(node, *names):
    function = _function(node)
    return function and next((name for name in names if not _mentions(function, name)), None)


class _Source:
    def __init__(self, path, text):
        self.path, self.python, self.lines = path, path.endswith(".py"), text.split("\n")
        self.root = get_parser("python" if self.python else "javascript").parse(text.encode()).root_node

    def rename(self, node):
        target, function = node.named_children[0], _function(node)
        if target.type != "identifier" or not function or node.parent.type == "lexical_declaration":
            return None
        old, inside = _text(target), list(_walk(function.child_by_field_name("body")))
        if any(each.type in {*FUNCTIONS, "lambda", "import_statement", "import_from_statement"} for each in inside):
            return None
        uses = [each for each in inside if _text(each) == old and self._is_variable(each)]
        new = _fresh(node, SYNONYMS.get(old, old), f"cur_{old}" if self.python else f"cur{old[0].upper()}{old[1:]}")
        # Any other mention is a parameter, an attribute, or prose that would go stale.
        if not new or not old[0].islower() or len(uses) != _mentions(function, old) or not 2 <= len(uses) <= 4:
            return None
        return self._edit("rename", [(use, new) for use in uses], old, new)

    def invert_if(self, node):
        others = node.children_by_field_name("alternative")
        if [other.type for other in others] != ["else_clause"] or not self._is_plain(node):
            return None
        then, otherwise = node.child_by_field_name("consequence"), others[0].named_children[-1]
        if not {then.type, otherwise.type} <= BLOCKS or self._indent(then) != self._indent(otherwise):
            return None
        condition = self._condition(node)
        return self._edit(
            "invert", [(condition, self._not(condition)), (then, _text(otherwise)), (otherwise, _text(then))]
        )

    def invert_choice(self, node):
        if _height(node) > 1 or len(node.named_children) != 3:
            return None
        first, second, otherwise = node.named_children
        then, condition = (first, second) if self.python else (second, first)
        # These bind less tightly than the choice, so they could not move without brackets.
        if {then.type, otherwise.type} & {node.type, "lambda", "assignment_expression", "arrow_function"}:
            return None
        return self._edit(
            "invert", [(condition, self._not(condition)), (then, _text(otherwise)), (otherwise, _text(then))]
        )

    def name_result(self, node):
        name = _fresh(node, "result", "outcome")
        if not name or not self._is_plain(node) or len(node.named_children) != 1:
            return None
        value = node.named_children[0]
        if value.type not in {"call", "call_expression", "binary_operator", "binary_expression", "subscript"}:
            return None
        # Continuation lines that are aligned with a bracket would no longer be.
        if _height(value) > 1 and not _text(value).split("\n")[0].endswith(("(", "[", "{")):
            return None
        new = f"{self._declare(name, value)}return {name}{'' if self.python else ';'}"
        return self._edit("temporary", [(node, new)], name)

    def name_condition(self, node):
        condition, name = self._condition(node), _fresh(node, "matches", "applies")
        if not name or not self._starts_statement(node) or _height(condition) > 1:
            return None
        # Python would ask for the truth of an operand of `and` or `or` twice.
        if condition.type not in {"comparison_operator", "binary_expression", "call", "call_expression"}:
            return None
        return self._edit(
            "temporary", [(node.children[0], f"{self._declare(name, condition)}if"), (condition, name)], name
        )

    def nest_conditions(self, node):
        condition, body = self._condition(node), node.child_by_field_name("consequence")
        if not self.python or condition.type != "boolean_operator" or node.child_by_field_name("alternative"):
            return None
        left, operator, right = condition.children[:3]
        if _text(operator) != "and" or not self._is_plain(node) or _height(condition) > 1 or _height(body) > 1:
            return None
        indent = self._indent(node)
        new = f"if {_text(left)}:\n{indent}    if {_text(right)}:\n{indent}        {_text(body)}"
        return self._edit("nest", [(node, new)])

    def tidy_comment(self, node):
        row, mark = node.start_point[0], "# " if self.python else "// "
        # Only whole sentences: no directives, no code, and no single line of a paragraph.
        words = re.fullmatch(rf"{mark}([A-Za-z][a-z]*(?: [\w',-]+){{2,}})", self.lines[row].strip())
        if not words or any(line.lstrip().startswith(mark[0]) for line in self.lines[max(row - 1, 0) : row + 2 : 2]):
            return None
        return self._edit("comment", [(node, f"{mark}{words[1][0].upper()}{words[1][1:]}.")])

    def rewrap(self, node):
        items, line = node.named_children, self.lines[node.start_point[0]]
        if len(items) < 2 or _height(node) > 1 or len(line) < WIDTH * 0.6 or self._in_string(node):
            return None
        # Only where the brackets end the line, as a formatter would.
        if line.encode()[node.end_point[1] :].strip(b",;"):
            return None
        indent = self._indent(node)
        body = textwrap.indent(",\n".join(map(_text, items)) + ("," if self.python else ""), f"{indent}    ")
        return self._edit("layout", [(node, f"{_text(node)[0]}\n{body}\n{indent}{_text(node)[-1]}")])

    def _edit(self, kind, changes, *names):
        first, last = min(node.start_point[0] for node, _ in changes), max(node.end_point[0] for node, _ in changes)
        replacements = tuple((node.start_byte, node.end_byte, new) for node, new in changes)
        return Edit(self.path, first, last, replacements, kind, frozenset(names))

    def _condition(self, node):
        condition = node.child_by_field_name("condition")
        return condition if self.python else condition.named_children[0]

    def _not(self, node):
        if node.type == "not_operator" or (node.type == "unary_expression" and _text(node)[0] == "!"):
            return _text(node.named_children[0])
        if node.type in {"comparison_operator", "binary_expression"} and len(node.named_children) == 2:
            left, right = map(_text, node.named_children)
            # Others have no exact opposite: `a < b` and `a >= b` are both false for NaN.
            if opposite := OPPOSITES.get(_text(node)[len(left) : -len(right)].strip()):
                return f"{left} {opposite} {right}"
        simple = node.type in {"identifier", "attribute", "call", "member_expression", "call_expression"}
        return ("not " if self.python else "!") + (_text(node) if simple else f"({_text(node)})")

    def _declare(self, name, value):
        statement = f"{name} = {_text(value)}" if self.python else f"var {name} = {_text(value)};"
        return f"{statement}\n{self._indent(value)}"

    def _indent(self, node):
        return re.match(r"\s*", self.lines[node.start_point[0]])[0]

    def _starts_statement(self, node):
        return node.parent.type in BLOCKS and node.start_point[1] == len(self._indent(node))

    def _is_plain(self, node):
        """Short, on lines of its own, and without comments, which might end up beside the wrong code."""
        commented = any(each.type == "comment" for each in _walk(node))
        return self._starts_statement(node) and _height(node) <= MOST_LINES and not commented

    def _is_variable(self, node):
        labels = (node.parent.child_by_field_name(field) for field in ("attribute", "name"))
        is_label = node.parent.type in {"attribute", "keyword_argument"} and node in labels
        return node.type == "identifier" and not is_label and not self._in_string(node)

    def _in_string(self, node):
        return bool(node) and (node.type == "string" or self._in_string(node.parent))
