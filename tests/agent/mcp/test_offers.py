import re
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator

from overnight.agent.mcp import offers, parameters, results
from overnight.agent.mcp.servers import McpServer
from overnight.agent.mcp.toolbox import Offered, Toolbox, tools_for_listing

SERVER = McpServer(name="my server", command="x")


def of(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, of()),
        (of(a={"type": "array", "items": [{}], "title": "A"}), of(a={"type": "array", "items": {}})),
        (of(a={"type": "any", "required": True, "exclusiveMinimum": True, "maximum": float("inf")}), of(a={})),
        (of(a={"pattern": r"\p{L}", "description": "A\0."}), of(a={"description": "A\u2400. Pattern: \\p{L}"})),
        (
            {"oneOf": [of(a={"const": 1}), of(a={"const": 2}, b=True)]},
            of(a={"anyOf": [{"enum": [1]}, {"enum": [2]}]}, b={}),
        ),
        ({"allOf": [of(a={}) | {"required": ["a"]}, of(b={})]}, of(a={}, b={}) | {"required": ["a"]}),
        ({"$ref": "#/$defs/a", "$defs": {"a": of(next={"$ref": "#/$defs/a"})}}, of(next={})),
        (of(a={"$ref": "https://tools.test/a"}, b={"$ref": "#/missing"}), of(a={}, b={})),
    ],
)
def test_a_schema_is_rebuilt_from_what_providers_accept(given, expected):
    assert parameters.rebuilt(given) == expected
    Draft202012Validator.check_schema(expected)


def test_names_are_safe_and_distinct():
    names = ["a.b", "a/b", "é", "x" * 100, "x" * 101]
    offered, problems = offers.choose([(SERVER, [{"name": name} for name in names])])
    assert (problems, offered[0].name, len({offer.name for offer in offered})) == ([], "mcp_my_server_a_b", 5)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", offer.name) for offer in offered)


def test_a_parameter_that_a_provider_would_refuse_is_renamed():
    schema = of(**{"$top": {}}) | {"required": ["$top", "missing"]}
    (offer,), _ = offers.choose([(SERVER, [{"name": "a", "inputSchema": schema}])])
    assert (offer.parameters, offer.renamed) == (of(_top={}) | {"required": ["_top"]}, {"_top": "$top"})


def test_what_is_left_out_is_named():
    levels = {str(level): of(**{name: {"$ref": f"#/{level + 1}"} for name in "abcdefgh"}) for level in range(9)}
    tools = [7, {"name": "huge", "inputSchema": levels | {"$ref": "#/0"}}, {"name": "0"}]
    offered, problems = offers.choose([(SERVER, tools + [{"name": str(number)} for number in range(102)])])
    assert len(offered) == offers.MAX_TOOLS
    assert [problem.removeprefix("Left out ").replace(" of the MCP server my server", "") for problem in problems] == [
        "1 tool (?): it has no name.",
        "1 tool (huge): its parameters take over 16,000 characters to describe.",
        "1 tool (0): the server lists the name twice.",
        "2 tools (100, 101): an agent takes 100 MCP tools, described in 160,000 characters. Use fewer servers.",
    ]


async def test_stored_offers_give_the_same_tools_without_a_sandbox(use):
    tool = {"name": "a", "inputSchema": of(title={"type": "string"}), "annotations": {"readOnlyHint": True}}
    offered, _ = offers.choose([(SERVER, [tool])])
    (listed,) = tools_for_listing([Offered.model_validate_json(offered[0].model_dump_json())])
    toolbox = Toolbox([], None, frozenset())
    assert (listed.spec(), listed.effect) == (toolbox.tools(offered)[0].spec(), "may_write")
    assert listed.spec().parameters == tool["inputSchema"]
    assert "no longer set up" in (await use(toolbox, offered, "a")).text


@pytest.mark.parametrize(
    ("result", "text"),
    [
        ({"content": 7}, "[No output.]"),
        ({"structuredContent": {"a": "é"}}, '{"a": "é"}'),
        ({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "c"}}, None]}, "[a:b]\nc"),
        ({"content": [{"type": "text", "text": 7}]}, "[Content of a kind that cannot be shown.]"),
        ({"content": [{"type": "image", "data": "é"}]}, "[An image that cannot be shown: it is not a whole PNG"),
    ],
)
def test_any_result_becomes_text(result, text):
    assert results.read(result, sees_images=True)[0].startswith(text)


def test_the_toolbox_does_not_load_the_library():
    code = "import sys, overnight.agent.mcp.toolbox; sys.exit('mcp' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
