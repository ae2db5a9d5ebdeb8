import pytest

from overnight.errors import InputError
from overnight.settings import load


@pytest.fixture
def with_file(tmp_path):
    def read(content, **environ):
        (tmp_path / "settings.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load({"OVERNIGHT_HOME": str(tmp_path)} | environ)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("key", ["max_steps", "MAX_STEPS", "OVERNIGHT_MAX_STEPS", "max-steps"])
def test_the_file_is_read_however_it_was_saved(with_file, encoding, key):
    assert with_file(f"# Mine\r\n{key} = 7\r\n".encode(encoding)).max_steps == 7


def test_variables_win_over_the_file_and_blank_ones_do_not_count(with_file):
    settings = with_file(
        'model = "a:b"\nmax_steps = 7\ngithub_token = "filed"',
        OVERNIGHT_MODEL=" c:d\r",
        OVERNIGHT_MAX_STEPS="",
        GITHUB_TOKEN="plain",
        OVERNIGHT_ALLOWED_HOSTS="a.example, b.example;c.example",
    )

    assert (settings.model, settings.max_steps, settings.github_token.get_secret_value()) == ("c:d", 7, "plain")
    assert settings.allowed_hosts == ("a.example", "b.example", "c.example")


@pytest.mark.parametrize(
    ("content", "environ", "expected"),
    [
        ("model = oops", {}, "not valid TOML.*line 1"),
        ("max_step = 1", {}, "Did you mean `max_steps`"),
        ("", {"OPENAI_BASE_URL": "localhost:8080"}, "OPENAI_BASE_URL.*http://"),
        ("", {"OVERNIGHT_MAX_COST": "nan"}, "OVERNIGHT_MAX_COST"),
        ("", {"OVERNIGHT_LEARN_ACCEPTED": "-1"}, "OVERNIGHT_LEARN_SILENT.*less than OVERNIGHT_LEARN_ACCEPTED"),
        ("", {"OVERNIGHT_SANDBOX": "none"}, "OVERNIGHT_SANDBOX.*bubblewrap"),
        ("", {"OVERNIGHT_DATABASE_URL": "mysql://x"}, "OVERNIGHT_DATABASE_URL.*postgresql://"),
        ("", {"OVERNIGHT_DATABASE_URL": "postgresql://a:p@ss@host/db"}, "%40"),
        ("", {"OVERNIGHT_DATABASE_URL": "postgresql://host/db?password=p@ss"}, "%40"),
        ("", {"OVERNIGHT_BLOB_URL": "https://bucket"}, "OVERNIGHT_BLOB_URL.*s3://"),
        ("", {"OVERNIGHT_REDIS_URL": "x:6379"}, "OVERNIGHT_REDIS_URL.*redis://"),
        ("", {"OVERNIGHT_SECRET_KEY": "short"}, "OVERNIGHT_SECRET_KEY.*openssl rand"),
        ("", {"OVERNIGHT_SANDBOX_NODE_SELECTOR": "gpu"}, "label=value"),
    ],
)
def test_a_mistake_is_named(with_file, content, environ, expected):
    with pytest.raises(InputError, match=expected):
        with_file(content, **environ)


def test_a_wrong_key_is_not_repeated(with_file):
    with pytest.raises(InputError, match="ANTHROPIC_API_KEY") as caught:
        with_file("", ANTHROPIC_API_KEY="secret part")

    assert "secret part" not in caught.value.message


def test_the_stacks_key_is_not_sent_to_a_clients_server(with_file):
    stack = with_file("", OPENAI_API_KEY="ours", OVERNIGHT_MODEL="openai:a", OVERNIGHT_CONTEXT_WINDOW="9000")

    same = stack.overridden(with_file("", OVERNIGHT_MAX_STEPS="3", OVERNIGHT_MODEL="openai:a").overrides())
    other = stack.overridden(
        with_file("", OPENAI_BASE_URL="http://127.0.0.1:1", OVERNIGHT_MODEL="openai:b").overrides()
    )

    assert (same.openai_api_key.get_secret_value(), same.context_window, same.max_steps) == ("ours", 9000, 3)
    assert (other.openai_api_key, other.context_window) == (None, None)


def test_an_address_counts_as_a_credential_only_if_it_has_a_password(with_file):
    database = "postgresql://me:a[b@host/db"
    settings = with_file("", OVERNIGHT_DATABASE_URL=database, OVERNIGHT_REDIS_URL="redis://localhost:6379/0")
    assert settings.credentials() == {"OVERNIGHT_DATABASE_URL": database}
