"""Each parser that we wrote, as a function of bytes, with input that it takes."""

import asyncio
import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import h11

from overnight import cron, redaction, settings, text
from overnight.agent.editing import decoding, merging, replacing, sketches, splicing, vetting
from overnight.agent.mcp import parameters, servers
from overnight.context import foreign, rules, template
from overnight.errors import OvernightError
from overnight.evaluation import tasks
from overnight.forge import markdown
from overnight.index import query, trees
from overnight.learning import rules as learned
from overnight.learning.scrubbing import Scrubber
from overnight.review import cases, diff, pipeline, scope
from overnight.review import rules as review_rules
from overnight.sandbox import hosts, proxy
from overnight.sandbox.runner import frames
from overnight.sweeps import reports
from overnight.sweeps.types import UnreadableError
from overnight.threads import hints, mentions, wording
from overnight.triage import dates, exports, owners
from overnight.verify import harness
from overnight.verify.runners import cargo, events, go, junit, output, python, tap
from overnight.verify.runners.findings import Findings
from overnight.workspace import config, location

SAMPLES = Path(__file__).with_name("samples")
PATHS = ("README.md", "docs/a.md", "src/x/a b", "gen/a.py", "gen/kept.py", "a.min.js", "a" * 80, "a/" * 30 + "b")
SOURCE = "def a():\n    one()\n    two()\n    three()\n\n\ndef b():\n    four()\n    return 5\n"
MARKER = "# ... existing code ...\n"


@dataclass(frozen=True)
class Parser:
    read: Callable[[bytes], object]
    seeds: Sequence[bytes]
    refusals: tuple[type[Exception], ...]
    """What its caller turns into a message."""
    largest: int
    """The size to which input is blown up: enough for quadratic time to show, or else all that can reach it."""


def parser(read, *seeds, refusals=(), largest=60_000):
    given = [each.encode() if isinstance(each, str) else each for each in seeds]
    return Parser(read, given, (OvernightError, *refusals), largest)


def sample(name):
    return (SAMPLES / name).read_bytes()


def of_text(read):
    return lambda data: read(data.decode(errors="replace"))


def of_file(read, name="file"):
    def reader(data):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, name)).write_bytes(data)
            return read(path)

    return reader


def of_output(module):
    def reader(data):
        module.read(output.outside_hooks(data), found := Findings())
        return found.counts()

    return reader


def recipe(name):
    return lambda data: config.load_recipe([name], lambda _: data)


def harness_file(name):
    return lambda data: harness.describer(name, ["make test"])(data)


def own_file(data):
    return own_recipe(data), *(
        load([config.FILE_NAME], lambda _: data)
        for load in (config.load_review_terms, config.load_triage_terms, config.load_sweep_config)
    )


own_recipe = recipe(config.FILE_NAME)


def settings_file(path):
    return settings.load({"OVERNIGHT_HOME": str(path.parent)}).model_dump(exclude={"home"}, exclude_defaults=True)


def junit_report(data):
    junit.read({"report.xml": data}, found := Findings())
    return found


def schedule(line):
    line = cron.expression(line)
    return cron.calendars(line), list(islice(cron.times(line, "Europe/Berlin", datetime(2026, 3, 28, tzinfo=UTC)), 2))


def sketch(written):
    file, document = sketches.Code.of(SOURCE), decoding.Document(SOURCE)
    try:
        splices = merging.merge(file, sketches.parse(written, file))
    except merging.UnclearError:
        rewritten = sketches.Code.of(SOURCE.replace("two()", "deux()"))
        splices = vetting.vet(file, sketches.parse(written, file, lenient=True), rewritten)
    return splicing.splice(document, list(splicing.narrowed(file.lines, splices)))


def edit(data):
    file, _, rest = data.partition(b"@@")
    old, _, new = rest.decode(errors="replace").partition("@@")
    return replacing.edit(decoding.decode(file), old, new)


def hunks(data):
    """Git writes the headers and the signs, and people the rest."""
    return list(diff._hunks(b"\n@@ -1,2 +1,2 @@ " + data.replace(b"\n", b"\n+")))


def escaped(written):
    shown = [markdown.prose(written), markdown.plain(written), markdown.inline_code(written)]
    return markdown.for_commit(written), markdown.code_block(written), [markdown.fit(each, 200) for each in shown]


def from_stream(read):
    async def reader(data):
        stream = asyncio.StreamReader()
        stream.feed_data(data)
        stream.feed_eof()
        return await read(stream)

    return lambda data: asyncio.run(reader(data))


async def proxy_request(stream):
    request, target = await proxy._read_request(h11.Connection(h11.SERVER), stream)
    return target.path and proxy._rewritten(request, target, None)


def delivery(data):
    payload, names = hints.Payload.model_validate_json(data), hints.Names(["overnight"], "overnight")
    return [hints.read(event, payload, names) for event in ("issue_comment", "issues", "push", "check_run")]


FILES = {
    "overnight.toml": own_file,
    "settings.toml": of_file(settings_file, settings.FILE_NAME),
    "mcp.json": lambda data: [(each.model_dump(), each.secrets()) for each in servers.from_file(data, {"TOKEN": "t"})],
    "devcontainer.json": recipe(".devcontainer.json"),
    "environment.json": recipe(".cursor/environment.json"),
    "rule.mdc": lambda data: (
        rules.load_rules([".cursor/rules/a.mdc"], lambda _: data),
        rules.load_rules(["CLAUDE.md", "docs/style.md"], lambda path: data if path == "CLAUDE.md" else b"Imported"),
        review_rules.load(["BUGBOT.md"], lambda _: data, ["a.py"]),
        template.load_template(["pull_request_template.md"], lambda _: data),
    ),
    "CODEOWNERS": lambda data: [owners.listed(text.from_document(data), PATHS, is_gitea=each) for each in (0, 1)],
    "gitattributes": lambda data: list(scope._generated(text.from_document(data)).match_files(PATHS)),
    "overnightignore": lambda data: sorted(trees._matching(data, PATHS)),
    "issues.csv": lambda data: exports.read(data).oldest_first(),
    "issues.jsonl": lambda data: exports.read(data).oldest_first(),
    "tasks.jsonl": of_file(lambda path: tasks.load(path, "https://github.com")),
    "cases.jsonl": of_file(cases.load),
    "junit.xml": junit_report,
}
_GO_EVENT = json.dumps(
    {"Time": "1", "Action": "output", "Package": "a", "Output": "--- PASS: A (0.1s)\n"}, separators=",:"
)
_DELIVERY = {
    "action": "created",
    "repository": {"id": 1, "full_name": "a/b"},
    "issue": {"number": 2, "labels": [{"name": "overnight"}]},
    "comment": {"id": 3, "body": "@overnight fix"},
}
_SCHEMA = {
    "type": "object",
    "properties": {"a": {"$ref": "#/$defs/A"}, "b": {"anyOf": [{"type": "integer", "minimum": 1}, {"enum": ["x"]}]}},
    "required": ["a"],
    "$defs": {"A": {"type": "array", "items": {"type": "string", "description": "d"}, "maxItems": 3}},
}
_ADVISORY = {"via": [{"source": 1, "title": "t"}], "fixAvailable": True, "range": "<2", "severity": "high"}
_PACKAGE = {"name": "a", "version": "1", "vulns": [{"id": "X", "fix_versions": ["2"]}]}
_PYPROJECT = '[project]\ndependencies = ["a[b]>=1"]\n[dependency-groups]\ndev = ["pytest"]\n[tool.pytest]\na.b = 1\n'
_PACKAGE_JSON = '{"packageManager": "pnpm@9", "scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}'

# The reader of JSON with comments takes linear time, but 50 µs a byte.
_SIZES = {name: 12_000 if name.endswith(".json") else 60_000 for name in FILES}

PARSERS = {name: parser(read, sample(name), largest=_SIZES[name]) for name, read in FILES.items()} | {
    "sarif": parser(of_text(reports.complexity), sample("report.sarif"), refusals=[UnreadableError]),
    "vulture": parser(of_text(reports.dead_code), "a.py:3: unreachable code after 'return' (100% confidence)\n"),
    "blame": parser(of_text(reports.todos), "path a.py\nabc1 3 4 1\nauthor A\nauthor-time 1000\n\t# TODO: more\n"),
    "npm audit": parser(
        of_text(reports.npm_audit), json.dumps({"vulnerabilities": {"a": _ADVISORY}}), refusals=[UnreadableError]
    ),
    "pip-audit": parser(
        of_text(reports.pip_audit), "a.txt\n" + json.dumps({"dependencies": [_PACKAGE]}), refusals=[UnreadableError]
    ),
    "tap": parser(of_output(tap), "TAP version 14\n# Subtest: a\n    ok 1 - b # SKIP\n    1..1\nnot ok 1 - a\n1..1\n"),
    "go test": parser(
        of_output(go), "=== RUN   A\n--- FAIL: A (0.01s)\nFAIL\nFAIL\ta/b\t0.1s\n", f"{_GO_EVENT}\nok  \ta\t(cached)\n"
    ),
    "cargo test": parser(
        of_output(cargo),
        "     Running unittests src/lib.rs (target/deps/a-0123456789abcdef)\n\nrunning 2 tests\ntest a ... ok\n"
        "test b (line 3) ... FAILED\n\ntest result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured\n",
    ),
    "pytest": parser(of_output(python), "== 1 failed, 2 passed in 0.1s ==\nRan 3 tests in 0.1s\n\nFAILED (errors=1)\n"),
    "hook events": parser(
        lambda data: events.read(data, Findings()),
        '{"event": "begin"}\n{"event": "test", "id": "a", "outcome": "passed", "path": "a.py"}\n{"event": "end"}\n',
    ),
    "pyproject.toml": parser(
        lambda data: (recipe("pyproject.toml")(data), harness_file("pyproject.toml")(data)), _PYPROJECT
    ),
    "package.json": parser(
        lambda data: (recipe("package.json")(data), harness_file("package.json")(data)), _PACKAGE_JSON
    ),
    "Makefile": parser(
        lambda data: (recipe("Makefile")(data), harness_file("Makefile")(data)),
        "export A ?= 1\n\ntest: lint a.o\n\tpytest $(A) \\\n\t-q\n# note\nlint:\n\truff\n",
    ),
    "tox.ini": parser(
        lambda data: (recipe("tox.ini")(data), harness_file("tox.ini")(data)), "[testenv]\ncommands = a\n  b\n"
    ),
    "test settings": parser(
        lambda data: [harness_file(name)(data) for name in (".npmrc", "Cargo.toml", "pom.xml", "conftest.py")],
        "\nharness = false\n<excludes>a</excludes>\nscript-shell=sh\n",
        "collect_ignore = [(-1, not a.b)]\ndef pytest_configure(config):\n    pass\n",
    ),
    "diff": parser(hunks, "def a():\n    return 1\r\n\\ No newline at end of file\n"),
    "cron": parser(of_text(schedule), "*/15 1-3,7 1 jan-mar mon", "@daily", refusals=[ValueError], largest=200),
    "dates": parser(
        of_text(lambda cell: dates.read([("Line 1", cell)], None)),
        *("2024-03-31T14:05:00+01:00", "31/03/2024 2:05 PM CET", "14/Mar/24 9:30 AM", "45382.5", "1711893900000"),
    ),
    "sketch": parser(
        of_text(sketch),
        f"def a():\n    one()\n    deux()\n    three()\n{MARKER}",
        f"{MARKER}def b():\n    four()\n    five()\n    return 5\n",
    ),
    "edit": parser(edit, f"# coding: utf-8\n{SOURCE}@@one()\ntwo()@@one()\n  “deux”()"),
    "mentions": parser(
        of_text(lambda comment: mentions.read(comment, ["overnight"])),
        "> @overnight stop\n\n<!-- a --> ~~b~~ [c](d) `fnd-12ab` <pre>e</pre> @overnight please review this, then fix",
        "Could you please try to reproduce the bug, @overnight?",
    ),
    "markdown": parser(of_text(escaped), sample("answer.md"), largest=30_000),
    "others' words": parser(
        of_text(lambda said: (foreign.inert(said), learned.own_words(said), wording.failure("ci", said))),
        "@ada nit: </said> <!-- a --> <details>[b](c)</details>\u200b\n> d\n2024-01-01T00:00:00.1Z ##[error] e\n",
    ),
    "scrubbing": parser(
        of_text(lambda said: (Scrubber(people=["Ada"]).text(said), redaction.has_login(said[:8192]))),
        'Author: Ada <a@b.org> token = "abcd12345" https://u:p@10.0.0.1/home/ada +1 555 1234 eyJabcdefgh.abcdefgh.a @x',
    ),
    "terminal output": parser(lambda data: text.printable(text.from_output(data)), "\x1b[1;3ma\x1b]0;b\x07\x1bMc\r\n"),
    "model's findings": parser(of_text(lambda reply: list(pipeline._values(reply))), 'So:\n```\n [{"a": [1]}]\n```'),
    "tool schema": parser(
        lambda data: parameters.rebuilt(json.loads(data)), json.dumps(_SCHEMA), refusals=[ValueError, RecursionError]
    ),
    "frames": parser(
        from_stream(frames.receive), frames.encode({"number": 1, "a": ["b"]}, b"c"), refusals=[ValueError, EOFError]
    ),
    "proxy request": parser(
        from_stream(proxy_request),
        "CONNECT [::1]:443 HTTP/1.1\r\nHost: a\r\n\r\n",
        "POST http://u@example.com:81/a?b HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\nc",
        refusals=[proxy._DeclinedError, EOFError],
    ),
    "hosts": parser(of_text(hosts.parse_host), "*.exämple.com:8443", "https://u@[::1]:80/a"),
    "location": parser(
        of_text(lambda address: location.locate(address).identity),
        *("git@example.com:a/b.git", "https://u@example.com:8443/a/b", "example.com/a/b", "file:///srv/a%20b"),
        largest=4096,
    ),
    "query": parser(
        of_text(query.parse), 'ConnectionPool.get() fails <!-- a -->\nmost recent call last\nFile "a/b.py", line 3'
    ),
    "delivery": parser(delivery, json.dumps(_DELIVERY), refusals=[ValueError]),
}
