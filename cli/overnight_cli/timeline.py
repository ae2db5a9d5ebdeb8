"""A run's events, as lines for a person."""

from collections.abc import Callable

from overnight.text import headline
from overnight_cli.client import Event, Json

_LINE = 140


class Timeline:
    def __init__(self, write: Callable[..., None], *, full: bool = False) -> None:
        self._write = write
        self._full = full
        self._streaming: str | None = None

    def show(self, event: Event) -> None:
        data = event.data
        match event.type:
            case "assistant":
                self._stream(event, None)
            case "thinking" if self._full:
                self._stream(event, "dim italic")
            case "phase" if data["phase"] not in ("done", "queued"):
                self._line(f"● {data['phase'].capitalize()}", "bold")
            case "progress":
                self._line(f"  {data['text']}", "dim")
            case "notice":
                self._line(f"! {data['message']}", "yellow")
            case "error":
                self._line(f"✗ {data['message'] if self._full else headline(data['message'], _LINE)}", "red")
            case "message":
                self._line(f"> {data['text'] if self._full else headline(data['text'], _LINE)}", "magenta")
            case "checkpoint" if data["source"] != "end":
                self._line(f"  Checkpoint {data['number']}, at about {data['contextTokens']:,} tokens", "dim")
            case "plan":
                self._line("\n".join(f"    [{' x'[step['done']]}] {step['text']}" for step in data["steps"]), "dim")
            case "tool_call" if data["status"] == "running":
                self._line(f"  {self._call(data)}", "cyan")
            case "tool_call":
                self._result(data)

    def end(self) -> None:
        if self._streaming:
            self._write()
            self._streaming = None

    def _call(self, data: Json) -> str:
        arguments = data["args"]
        if data["name"] != "bash":
            return headline(f"{data['name']} {arguments.get('path') or arguments.get('query', '')}", _LINE)
        command = str(arguments.get("command", "")).strip()
        more = " …" if "\n" in command else ""
        return f"$ {command}" if self._full else f"$ {headline(command, _LINE)}{more}"

    def _result(self, data: Json) -> None:
        if self._full:
            self._line("\n".join(f"    {line}" for line in data["result"].splitlines()), "dim")
        elif data["name"] == "report" and not data["isError"]:
            self._line(f"    {headline(data['result'], _LINE)}", "dim")
        elif data["isError"] and data["name"] != "bash":
            self._line(f"    {headline(data['result'], _LINE)}", "dim red")

    def _stream(self, event: Event, style: str | None) -> None:
        if self._streaming != event.type:
            self.end()
            self._write("  ", end="")
        self._streaming = event.type
        self._write(event.data["text"].replace("\n", "\n  "), style, end="")

    def _line(self, text: str, style: str) -> None:
        self.end()
        self._write(text, style)
