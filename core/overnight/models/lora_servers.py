"""Giving a running model server a LoRA adapter, under a model's name of its own, and taking it away again.

Both servers read adapters from a disk, so the files go in a folder that the server sees under the same path.
"""

import asyncio
import fcntl
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import httpx2

from overnight import answers
from overnight.errors import InputError, TransientError
from overnight.models.connection import CONNECT_SECONDS, NEVER_PROXIED
from overnight.settings import Settings
from overnight.text import headline
from overnight.tuning.orders import GGUF_FILE, PEFT_FILES

PRESETS = "models.ini"
_LOAD_SECONDS = 300
_SECTION = re.compile(r"(?m)^(?=\[)")
_NOT_COPIED = re.compile(r"(?i)\s*(\[|[;#]|$|(alias|a|load-on-startup|lora)\s*=)")


class LoraServer(ABC):
    files: tuple[str, ...]
    fix: str

    def __init__(self, model: str, settings: Settings) -> None:
        """`model`: the server's name for the base model. `settings`: as they hold for it."""
        assert settings.weights_folder, "the settings have been checked"
        assert settings.openai_base_url, "the settings have been checked"
        self._model, self._folder, self._key = model, settings.weights_folder, settings.openai_api_key
        self._url = settings.openai_base_url.removesuffix("/chat/completions")

    async def check(self) -> None:
        await self._on_disk(lambda: tempfile.TemporaryFile(dir=self._folder).close())
        if self._model not in await self._names():
            raise self._refusal(f"does not list the model `{self._model}`")

    async def has(self, name: str) -> bool:
        return name in await self._names() and await asyncio.to_thread((self._folder / name).exists)

    async def add(self, name: str, files: Mapping[str, bytes]) -> None:
        await self._on_disk(lambda: self._put(name, files))
        said = await self._load(name)
        # Another worker may have been first, and then the answer is an error.
        if name not in await self._names():
            raise self._refusal(f"did not take up the adapter {name}{f' ({said})' if said else ''}")

    async def remove(self, name: str) -> None:
        """The files go whether or not the server answers."""
        await self._on_disk(lambda: shutil.rmtree(self._folder / name) if (self._folder / name).exists() else None)
        await self._unload(name)

    @abstractmethod
    async def _load(self, name: str) -> str:
        """Returns the server's objection."""

    @abstractmethod
    async def _unload(self, name: str) -> None: ...

    def _put(self, name: str, files: Mapping[str, bytes]) -> None:
        if (self._folder / name).exists():
            return
        # A worker that was killed here has left one.
        shutil.rmtree(draft := self._folder / ".draft", ignore_errors=True)
        draft.mkdir()
        for file, data in files.items():
            (draft / file).write_bytes(data)
        draft.rename(self._folder / name)

    async def _on_disk(self, change: Callable[[], object]) -> None:
        def in_turn() -> None:
            with (self._folder / ".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                change()

        try:
            await asyncio.to_thread(in_turn)
        except OSError as error:
            fix = "OVERNIGHT_WEIGHTS_FOLDER must be a folder that the workers can write, and the model server can read"
            raise InputError("invalid_model", f"{error.filename or self._folder}: {error.strerror}. {fix}.") from None

    async def _names(self, **query: str) -> set[str]:
        response = await self._ask("GET", "models", query=query)
        try:
            return {each["id"] for each in response.json()["data"]}
        except (ValueError, KeyError, TypeError):
            raise self._refusal(f"answers {response.status_code} and no list of its models") from None

    async def _ask(
        self, method: str, path: str, body: dict[str, str] | None = None, query: dict[str, str] | None = None
    ) -> httpx2.Response:
        headers = {"authorization": f"Bearer {self._key.get_secret_value()}"} if self._key else {}
        timeout = httpx2.Timeout(_LOAD_SECONDS, connect=CONNECT_SECONDS)
        try:
            async with httpx2.AsyncClient(
                timeout=timeout, mounts=dict.fromkeys(NEVER_PROXIED), event_hooks={"response": [answers.cap]}
            ) as client:
                response = await client.request(method, f"{self._url}/{path}", json=body, params=query, headers=headers)
        except httpx2.HTTPError as error:
            message = f"The model server does not answer ({type(error).__name__}). Check it, and OPENAI_BASE_URL."
            raise TransientError("model_unreachable", message) from None
        if response.status_code in (401, 403):
            raise InputError("model_auth", "The model server refuses our key. Check OPENAI_API_KEY.")
        if response.status_code in (429, 502, 503, 504):
            raise TransientError("model_unavailable", f"The model server answers {response.status_code}.")
        return response

    def _refusal(self, fault: str) -> InputError:
        return InputError("invalid_model", f"The model server {fault}. {self.fix}")


class LlamaCpp(LoraServer):
    """Its `POST /lora-adapters` reports success for a new file and loads nothing, so each adapter is a preset."""

    files = (GGUF_FILE,)
    fix = (
        f"Start llama-server with `--models-preset` and the file {PRESETS} of OVERNIGHT_WEIGHTS_FOLDER, "
        "which needs a section with the name of the model that writes code."
    )

    async def check(self) -> None:
        await super().check()
        await self._on_disk(lambda: self._base(self._sections()))

    async def _load(self, name: str) -> str:
        await self._on_disk(lambda: self._rewrite(name, is_wanted=True))
        await self._names(reload="1")
        return ""

    async def _unload(self, name: str) -> None:
        await self._on_disk(lambda: self._rewrite(name, is_wanted=False))
        await self._names(reload="1")

    def _sections(self) -> list[str]:
        path = self._folder / PRESETS
        return _SECTION.split(path.read_text("utf-8-sig", "surrogateescape")) if path.exists() else []

    def _base(self, sections: list[str]) -> list[str]:
        if not (base := next((each for each in sections if each.startswith(f"[{self._model}]")), None)):
            raise self._refusal(f"has no section [{self._model}] in {self._folder / PRESETS}")
        return [line for line in base.splitlines() if not _NOT_COPIED.match(line)]

    def _rewrite(self, name: str, *, is_wanted: bool) -> None:
        """The file is the operator's, so all but our own section stays as it is."""
        sections = self._sections()
        text = "".join(each for each in sections if not each.startswith(f"[{name}]"))
        if is_wanted:
            lines = [f"[{name}]", *self._base(sections), f"lora = {self._folder / name / GGUF_FILE}", ""]
            text += "\n" * (not text.endswith("\n")) + "\n".join(lines)
        if text != "".join(sections):
            (draft := self._folder / f".{PRESETS}").write_text(text, "utf-8", "surrogateescape")
            draft.replace(self._folder / PRESETS)


class Vllm(LoraServer):
    files = PEFT_FILES
    fix = (
        "Start vLLM with `--enable-lora`, a `--max-lora-rank` of at least OVERNIGHT_WEIGHTS_RANK, and "
        "VLLM_ALLOW_RUNTIME_LORA_UPDATING=True, where it sees OVERNIGHT_WEIGHTS_FOLDER under the same path."
    )

    async def _load(self, name: str) -> str:
        answer = await self._ask(
            "POST", "load_lora_adapter", {"lora_name": name, "lora_path": str(self._folder / name)}
        )
        return "" if answer.is_success else f"{answer.status_code}: {headline(answer.text, 200)}"

    async def _unload(self, name: str) -> None:
        await self._ask("POST", "unload_lora_adapter", {"lora_name": name})


def open_server(model: str, settings: Settings) -> LoraServer:
    return (Vllm if settings.weights_server == "vllm" else LlamaCpp)(model, settings)
