"""A stdio server inside the sandbox, reached with bash alone.

The `mcp` library's client would tie the session to one worker process. Here the session is a folder in the sandbox:

    in      a named pipe, the server's standard input
    out     what the server has written since the latest tool call began
    log     its standard error, likewise
    call    the id of that call
    alive   a named pipe that is open for writing while the server runs; a process id could be reused after a restart
    ready   the protocol version, written once the handshake is done
"""

import asyncio
import contextlib
import hashlib
import json
import shlex
import time
import uuid

from overnight import __version__
from overnight.agent.mcp.link import MAX_MESSAGE_BYTES, TOO_LARGE, Json, News, ServerError
from overnight.agent.mcp.servers import McpServer
from overnight.sandbox.types import WORKSPACE, CommandResult, FileError, Refusal, Sandbox
from overnight.text import from_output

FOLDER = "/var/tmp/overnight-mcp"
START_SECONDS = 120
PING_SECONDS = 5
_CHORE_SECONDS = 30
_HANDSHAKE_VERSION = "2025-11-25"
_STATELESS_VERSION = "2026-07-28"
_UNSUPPORTED_VERSION = -32022
_NO_SUCH_METHOD = {"code": -32601, "message": "Overnight does not offer this method."}
_CLIENT = {"name": "overnight", "version": __version__}
_ENDED = 3
_NOT_FOUND = "127"

# Opening a named pipe one way waits for the other end, so each is first opened both ways.
# `lives SECONDS` waits that long for the server's end, which makes `alive` readable.
_PRELUDE = """
LC_ALL=C
lives() {
    [[ -p alive ]] || return
    exec 6<> alive 5< alive
    exec 6>&-
    read -rt "$1" -u 5
    ! read -rt 0 -u 5
}
stop() {
    lives 0 && kill -KILL -- "-$(< pid)"
    while lives 0.1; do :; done
}
send() {
    [[ -p in ]] && (exec 3<> in > in; exec 3<&-; printf '%s\\n' "$1")
}
"""
_PREPARE = """
if [[ -s ready ]] && lives 0; then echo "ready $(< ready)"; exit; fi
stop
[[ -e ready ]] && echo lost
rm -f in alive ready status pid log call && mkfifo in alive && echo >> out
"""
# Some servers refuse a plain file as standard output, hence `cat`.
_SERVE = """
exec 9<> alive 3<> in
echo $$ > pid
{{
    (cd {workspace}; {exports} set -- {words}; unset "${{!OVERNIGHT_MCP_@}}"; exec -- "$@") <&3 3<&- 9>&- 2>> log
    echo $? > status
}} | cat >> out
kill -KILL 0
"""
_AWAIT_START = "until [[ -s pid ]]; do sleep 0.01; done"
# Only answers and requests have an id, so a stream of notifications does not wake the worker.
_AWAIT = f"""
exec 4< out || exit {_ENDED}
number=0 size=0 line= ended=
while ((size <= most)); do
    IFS= read -ru 4 piece
    cut=$?
    line+=$piece
    ((size += ${{#piece}} + !cut))
    if ((!cut)); then
        ((++number > seen)) && [[ $line == *'"id"'* ]] && exit
        line=
    elif [[ $ended ]]; then
        exit {_ENDED}
    else
        lives 0.02 || ended=yes
    fi
done
"""
_REPORT = "exec 2> /dev/null; cat status || echo; tail -n 20 log"


class _SilentError(ServerError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"it did not answer within {seconds:g} s", unsure=True)


class StdioLink:
    def __init__(self, server: McpServer, sandbox: Sandbox) -> None:
        self._server = server
        self._sandbox = sandbox
        # Other settings make another server, so a follow-up that changes them never talks to the old one.
        settings = [server.name, server.command, server.args, sorted(server.env.items())]
        self._folder = f"{FOLDER}/{_digest(json.dumps(settings))}"
        self._version = _HANDSHAKE_VERSION
        self._refusals: dict[str, Refusal] = {}
        self._restarted = False

    async def list_tools(self, cursor: str | None, *, timeout: float) -> Json:
        await self._connect()
        return _result(await self._ask("tools/list", {"cursor": cursor} if cursor else {}, timeout))

    async def call(self, tool: str, arguments: Json, *, key: str, timeout: float) -> Json:
        await self._connect()
        id = _digest(key)
        request = self._request(id, "tools/call", {"name": tool, "arguments": arguments})
        return await self._outcome(id, f": > out; : > log; echo {id} > call; {_send(request)}", timeout)

    async def recover(self, *, key: str, timeout: float) -> Json | None:
        id = _digest(key)
        if not (await self._run(f"[[ $(< call) == {id} ]]")).ok:
            return None
        return await self._outcome(id, "", timeout)

    def take_news(self) -> News:
        news = News(tuple(self._refusals.values()), self._restarted)
        self._refusals, self._restarted = {}, False
        return news

    async def close(self) -> None:
        """The server stays for the next worker, and ends with the sandbox."""

    async def _connect(self) -> None:
        prepared = await self._run(_PREPARE)
        said = from_output(prepared.head).split()
        if not prepared.ok:
            raise ServerError(f"its folder in {FOLDER} cannot be written: {' '.join(said)}")
        if said[:1] == ["ready"]:
            self._version = _STATELESS_VERSION if _STATELESS_VERSION in said else _HANDSHAKE_VERSION
            return
        self._restarted |= "lost" in said
        await self._launch()
        try:
            await self._shake_hands()
        except ServerError as error:
            await self._run("stop")
            raise ServerError(f"it did not start: {error}") from None

    async def _launch(self) -> None:
        # In variables, since a script is kept on disk; under other names, so that a PATH applies to the server alone.
        settings = [f"{name}={value}" for name, value in self._server.env.items()]
        words = [*settings, self._server.command or "", *self._server.args]
        env = {f"OVERNIGHT_MCP_{number}": word for number, word in enumerate(words)}
        quoted = [f'"${name}"' for name in env]
        script = _SERVE.format(
            workspace=WORKSPACE,
            exports="".join(f"export {each}; " for each in quoted[: len(settings)]),
            words=" ".join(quoted[len(settings) :]),
        )
        await self._sandbox.start(f"cd {self._folder} || exit\n{script}", id=f"mcp-{uuid.uuid4().hex}", env=env)
        await self._run(_AWAIT_START)

    async def _shake_hands(self) -> None:
        self._version = _HANDSHAKE_VERSION
        offer = {"protocolVersion": self._version, "capabilities": {}, "clientInfo": _CLIENT}
        answer = await self._ask("initialize", offer, START_SECONDS)
        if isinstance(error := answer.get("error"), dict) and error.get("code") == _UNSUPPORTED_VERSION:
            self._version, confirmation = _STATELESS_VERSION, ""
        else:
            _result(answer)
            confirmation = _send({"method": "notifications/initialized"})
        await self._run(f"{confirmation}echo {self._version} > ready")

    def _request(self, id: str, method: str, params: Json) -> Json:
        if self._version == _STATELESS_VERSION:
            about = {"protocolVersion": self._version, "clientCapabilities": {}, "clientInfo": _CLIENT}
            params = params | {"_meta": {f"io.modelcontextprotocol/{name}": value for name, value in about.items()}}
        return {"id": id, "method": method, "params": params}

    async def _ask(self, method: str, params: Json, timeout: float) -> Json:
        id = uuid.uuid4().hex
        return await self._answer(id, _send(self._request(id, method, params)), timeout)

    async def _outcome(self, id: str, opening: str, timeout: float) -> Json:
        try:
            return _result(await self._answer(id, opening, timeout))
        except _SilentError as silence:
            cancel, ping = _send({"method": "notifications/cancelled", "params": {"requestId": id}}), uuid.uuid4().hex
            try:
                await self._answer(ping, cancel + _send(self._request(ping, "ping", {})), PING_SECONDS)
            except ServerError:
                # A server that is stuck would make every later call wait as long.
                await self._run("stop")
                raise ServerError(f"{silence} and was stopped; the next call starts it again", unsure=True) from None
            raise

    async def _answer(self, id: str, opening: str, timeout: float) -> Json:
        """Run `opening`, then wait for the message that answers `id`, meanwhile replying to what the server asks."""
        deadline, seen = time.monotonic() + timeout, 0
        while (left := deadline - time.monotonic()) > 0:
            waited = await self._run(f"seen={seen} most={MAX_MESSAGE_BYTES}\n{opening}{_AWAIT}", left)
            messages, seen = await asyncio.to_thread(_messages, await self._written(), seen)
            for message in messages:
                if message["id"] == id and "method" not in message:
                    return message
            if waited.ending == "timed_out":
                break
            if not waited.ok:
                raise ServerError(await self._last_words(), unsure=True)
            opening = "".join(_send(_reply(message)) for message in messages if "method" in message)
        raise _SilentError(timeout)

    async def _written(self) -> bytes:
        try:
            return await self._sandbox.read_file(f"{self._folder}/out", limit=MAX_MESSAGE_BYTES)
        except FileError as error:
            if error.code != "too_large":
                raise ServerError(f"its files in {FOLDER} were removed", unsure=True) from None
        # It may go on writing until the disk is full.
        await self._run("stop; : > out")
        raise ServerError(TOO_LARGE, unsure=True)

    async def _last_words(self) -> str:
        status, _, log = from_output((await self._run(_REPORT)).head).partition("\n")
        ending = f"it exited with status {status}" if status.isdigit() else "it was stopped"
        if status == _NOT_FOUND:
            ending += " (a program is missing: install it in the repository's set-up, and put arguments in `args`)"
        return f"{ending}. It wrote: {log.strip()}" if log.strip() else ending

    async def _run(self, script: str, timeout: float = _CHORE_SECONDS) -> CommandResult:
        enter = f"[[ -d {self._folder} ]] || mkdir -p {self._folder}; cd {self._folder} || exit"
        result = await self._sandbox.run(f"{enter}{_PRELUDE}{script}", timeout=timeout)
        self._refusals |= {refusal.host: refusal for refusal in result.refusals}
        return result


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def _send(message: Json) -> str:
    return f"send {shlex.quote(json.dumps({'jsonrpc': '2.0'} | message))}\n"


def _reply(request: Json) -> Json:
    return {"id": request["id"]} | ({"result": {}} if request["method"] == "ping" else {"error": _NO_SUCH_METHOD})


def _messages(written: bytes, seen: int) -> tuple[list[Json], int]:
    """The answers and requests after line `seen`, and the number of whole lines. Many servers also print banners."""
    lines, messages = written.split(b"\n")[:-1], []
    for line in lines[seen:]:
        with contextlib.suppress(ValueError, RecursionError):
            message = json.loads(line.decode(errors="replace").lstrip("\ufeff")) if b'"id"' in line else None
            if isinstance(message, dict) and "jsonrpc" in message and isinstance(message.get("id"), str | int):
                messages.append(message)
    return messages, len(lines)


def _result(answer: Json) -> Json:
    if isinstance(result := answer.get("result"), dict):
        return result
    if isinstance(error := answer.get("error"), dict):
        raise ServerError(f"it answered with an error: {error.get('message')}")
    raise ServerError("its answer does not follow the protocol", unsure=True)
