"""The git side of the GitHub fake: `git http-backend`, with GitHub's rule about workflow files."""

import os
import re
import subprocess
import tempfile
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

HOOK = """\
#!/bin/sh
[ -n "$WORKFLOWS_TOUCHED" ] || exit 0
while read -r old new ref; do
    git log -m --format= --name-only --diff-filter=d --ignore-missing "$new" --not --all -- .github/workflows
done > "$WORKFLOWS_TOUCHED"
[ ! -s "$WORKFLOWS_TOUCHED" ]
"""
TOKEN_REFUSAL = "refusing to allow a Personal Access Token to create or update workflow `{}` without `workflow` scope"
APP_REFUSAL = "refusing to allow a GitHub App to create or update workflow `{}` without `workflows` permission"
NO_COMMIT = "0" * 40
Commit = namedtuple("Commit", "sha tree parents author email date committer committer_email committed message")


def run(folder, *words):
    """Git's output, or None if it fails."""
    done = subprocess.run(["git", "-C", folder, *words], capture_output=True, text=True, env=_environ())
    return done.stdout.strip() if done.returncode == 0 else None


def create(source, bare):
    options = ["--config", "receive.hideRefs=refs/pull", "--config", "receive.autogc=false", "--template="]
    subprocess.run(["git", "clone", "-q", "--bare", "--no-local", *options, source, bare], check=True, env=_environ())
    hook = bare / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(HOOK)
    hook.chmod(0o755)


def branches(bare):
    """Every request needs them, so no git is started. As git does, it reads the loose ones before the packed."""
    heads, loose, packed = bare / "refs/heads", {}, ""
    for path in (Path(folder, name) for folder, _, names in os.walk(heads) for name in names):
        with suppress(FileNotFoundError):
            if path.suffix != ".lock":
                loose[str(path.relative_to(heads))] = path.read_text().strip()
    with suppress(FileNotFoundError):
        packed = (bare / "packed-refs").read_text()
    tips = {name: tip for tip, name in re.findall(r"(?m)^(\w+) refs/heads/(.+)", packed)} | loose
    return dict(sorted(tips.items()))


def commits(bare, *revisions):
    """Oldest first."""
    fields = "%x1f".join(["%H", "%T", "%P", "%an", "%ae", "%aI", "%cn", "%ce", "%cI", "%B"])
    log = run(bare, "log", "-z", "--reverse", f"--format={fields}", *revisions, "--")
    return [Commit(*(field.strip() for field in entry.split("\x1f", 9))) for entry in log.split("\0") if entry]


def merge(bare, base, head, message, author, *, squash=False):
    """A new commit that no ref points to, or None if the two conflict."""
    tree = run(bare, "merge-tree", "--write-tree", base, head)
    identity = ["-c", f"user.name={author}", "-c", f"user.email={author}@example.com"]
    parents = ["-p", base] if squash else ["-p", base, "-p", head]
    return tree and run(bare, *identity, "commit-tree", tree, *parents, "-m", message)


def serve(bare, request, service_path, *, allow_workflows, is_app):
    """The status, headers and body of the answer to one smart HTTP request."""
    with tempfile.NamedTemporaryFile() as touched:
        environ = _environ() | {
            "GIT_PROJECT_ROOT": str(bare.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": f"/{bare.name}/{service_path}",
            "REQUEST_METHOD": request.method,
            "QUERY_STRING": request.query_string,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(request.body)),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "token",
            "WORKFLOWS_TOUCHED": "" if allow_workflows else touched.name,
        }
        output = subprocess.run(["git", "http-backend"], input=request.body, env=environ, capture_output=True).stdout
        workflows = Path(touched.name).read_text().splitlines()
    head, _, body = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    if workflows:
        body = _with_reason(body, (APP_REFUSAL if is_app else TOKEN_REFUSAL).format(workflows[0]))
    return int(headers.pop("Status", "200")[:3]), headers, body


def _environ():
    return {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def _with_reason(reply, reason):
    """GitHub gives its reason in the status of each ref, where a hook cannot write."""
    report = b"".join(packet[1:] for packet in _unpack(reply) if packet.startswith(b"\x01"))
    lines = [line.replace(b"pre-receive hook declined", reason.encode()) for line in _unpack(report)]
    return _pack([b"\x01" + _pack(lines)])


def _unpack(data):
    while data and (length := int(data[:4], 16)):
        yield data[4:length]
        data = data[length:]


def _pack(packets):
    return b"".join(b"%04x%s" % (len(packet) + 4, packet) for packet in packets) + b"0000"
