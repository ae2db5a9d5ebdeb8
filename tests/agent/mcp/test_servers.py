import pytest
from pydantic import TypeAdapter, ValidationError

from overnight.agent.mcp.servers import McpServer, McpServers, from_file
from overnight.errors import InputError

URL = "https://tools.test/mcp"
SERVERS = TypeAdapter(McpServers)


@pytest.mark.parametrize(
    ("fields", "kind"),
    [({"url": URL}, "http"), ({"url": "http://tools.test/sse/?a=b"}, "sse"), ({"command": "x", "auth": {}}, "stdio")],
)
def test_the_type_is_inferred_and_survives_storage(fields, kind):
    servers = SERVERS.validate_python([{"name": "a"} | fields])
    assert servers[0].type == kind
    assert SERVERS.validate_json(SERVERS.dump_json(servers)) == servers


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"url": URL, "command": "x"},
        {"url": URL, "type": "stdio"},
        {"command": "x", "type": "sse"},
        {"command": " "},
        {"command": "x", "name": "a\nb"},
        {"command": "x", "cwd": "/"},
        {"command": "x", "args": ["dummy\0"]},
        {"command": "x", "args": ["x" * 8000] * 20},
        {"command": "x", "env": {"A=B": "dummy"}},
        {"url": "file:///dummy"},
        {"url": "https://me:dummy@tools.test/"},
        {"url": "https://tools.test:99999/"},
        {"url": "https://tools.test/a\r\nb"},
        {"url": URL, "headers": {"A": "dummy\r\nB: c"}},
        {"url": URL, "headers": {"A: dummy": "c"}},
        {"url": URL, "headers": {"Host": "dummy"}},
        {"url": URL, "headers": {"A": "dummy", "a": "b"}},
    ],
)
def test_wrong_settings_are_refused_without_being_quoted(fields):
    with pytest.raises(ValidationError) as raised:
        McpServer.model_validate({"name": "a"} | fields)
    assert "dummy" not in str(raised.value)


def test_oauth_is_refused_as_unavailable():
    with pytest.raises(ValidationError) as raised:
        McpServer(name="a", url=URL, auth={"CLIENT_ID": "x"})
    assert [(each["type"], each["loc"]) for each in raised.value.errors()] == [("feature_unavailable", ("auth",))]


@pytest.mark.parametrize("names", [["a", "a "], list(map(str, range(51)))])
def test_a_list_is_short_and_its_names_differ(names):
    with pytest.raises(ValidationError):
        SERVERS.validate_python([{"name": name, "url": URL} for name in names])


def test_secrets_are_credentials_and_not_ordinary_settings():
    remote = McpServer(
        name="a", url=f"{URL}?key=one&mode=all", headers={"Authorization": "Bearer two", "Accept": "*/*"}
    )
    assert remote.secrets() == {"key of MCP server a": "one", "Authorization of MCP server a": "two"}
    env = {
        "NODE_ENV": "production",
        "KEY_FILE": "/etc/key.pem",
        "GH_PAT": "one",
        "DB": "pg://me:two@db",
        "X": "a1" * 12,
    }
    local = McpServer(name="a", command="x", env=env)
    assert list(local.secrets().values()) == ["one", "pg://me:two@db", "a1" * 12]
    args = ["--api-key", "one", "--token=two", "--mode", "all", "pg://me:three@db"]
    assert list(McpServer(name="a", command="x", args=args).secrets().values()) == ["one", "two", args[-1]]
    assert "two" not in repr(remote) + repr(local)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_is_read_however_it_was_saved(encoding):
    text = """{"mcpServers": { // Ours.\r
        "a": {"type": "streamable-http", "url": "https://tools.test/mcp", "headers": {"X-Key": "${env:KEY}"}},\r
        "b": {"command": "x", "args": ["${workspaceFolder}/é"], "disabled": false}, /* Not today. */\r
        "c": {"disabled": true},\r
    }}"""
    assert from_file(text.encode(encoding), {"KEY": "dummy"}) == [
        McpServer(name="a", url=URL, headers={"X-Key": "dummy"}),
        McpServer(name="b", command="x", args=["/workspace/é"]),
    ]


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (b"", "not valid JSON"),
        (b'{\n"a" 1}', "at line 2"),
        (b"[" * 2000, "not valid JSON"),
        (b" " * 70_000, "over 64 KB"),
        (b"[]", "no `mcpServers`"),
        (b'{"mcpServers": {"a": 1}}', "`a` is not an object"),
        (b'{"mcpServers": {"a": {"command": "x", "envFile": "y"}}}', "`a.envFile`: Overnight has no such"),
        (b'{"mcpServers": {"a": {"command": "${env:PATH}"}}}', "PATH, which is not set"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_explained(data, says):
    with pytest.raises(InputError, match=says):
        from_file(data)
