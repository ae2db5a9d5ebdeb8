"""A transformer on this machine, from the Hugging Face Hub or a folder. Its libraries are loaded on first use."""

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from overnight.errors import InputError, OvernightError
from overnight.index.packs import Array
from overnight.index.terms import digest, parts_of, words_in
from overnight.models.metering import Meter
from overnight.text import headline

_TOKENIZER = "tokenizer.json"
_GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MAX_TOKENS = 256
_HUB_SECONDS = 60


class Network:
    def __init__(self, source: str, cache: Path) -> None:
        if not (source.startswith(("/", "~")) or _HUB_NAME.fullmatch(source)):
            fix = "Give a model's name on the Hugging Face Hub, as OWNER/NAME, or a folder's absolute path."
            raise InputError("invalid_model", f"`{source}` is not a local model. {fix}")
        self.source = source
        self.cache = cache / "models" / f"{Path(source).name[:80]}-{digest(os.fsencode(source)):016x}"
        self._is_folder = source.startswith(("/", "~"))
        self._folder = Path(os.path.expanduser(source)) if self._is_folder else self.cache / "files"

    def is_ready(self) -> bool:
        return self._is_folder or self._folder.exists()

    def fetch(self) -> None:
        if self.is_ready():
            return
        # Plain HTTP goes through the proxies and mirrors that the Hub's own transfer protocol does not.
        os.environ.setdefault("HF_HUB_DISABLE_XET", "1")
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
        from huggingface_hub.errors import EntryNotFoundError
        from huggingface_hub.utils.tqdm import disable_progress_bars

        disable_progress_bars()
        try:
            # Without a network this fails at once, and a download only after half a minute of tries.
            if not try_to_load_from_cache(self.source, _TOKENIZER):
                get_hf_file_metadata(hf_hub_url(self.source, _TOKENIZER), timeout=_HUB_SECONDS)
            self.cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.cache) as scratch:
                (files := Path(scratch, "files")).mkdir()
                shutil.copy(hf_hub_download(self.source, _TOKENIZER, etag_timeout=_HUB_SECONDS), files)
                for graph in _GRAPHS:
                    with suppress(*[EntryNotFoundError] * (graph != _GRAPHS[-1])):
                        shutil.copy(hf_hub_download(self.source, graph, etag_timeout=_HUB_SECONDS), files / _GRAPHS[-1])
                        break
                # Another process may have been quicker.
                with suppress(OSError):
                    files.rename(self._folder)
        except Exception as error:  # The Hub's errors and its HTTP client's share no base class.
            raise OvernightError(
                "model_unreachable",
                f"{self.source} could not be downloaded from the Hugging Face Hub ({headline(str(error), 160)}). "
                "Check the network and that the model has ONNX weights, or name a folder that holds it.",
            ) from None

    @cached_property
    def tokenizer(self) -> Any:
        import tokenizers

        try:
            tokenizer: Any = tokenizers.Tokenizer.from_file(str(self._folder / _TOKENIZER))
            # The `weights` extra holds the library below 1.0.
            if not hasattr(tokenizer, "compile"):
                tokenizer.no_padding()
                tokenizer.enable_truncation(_MAX_TOKENS)
                return tokenizer
            tokenizer.padding, tokenizer.truncation = None, vars(tokenizers)["Truncation"](max_length=_MAX_TOKENS)
            return tokenizer.compile()
        except Exception as error:  # Below 1.0 it raises no narrower one.
            raise self._unusable(error) from None

    @cached_property
    def _session(self) -> Any:
        import onnxruntime  # type: ignore[import-untyped]

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Runs and other searches share the machine.
        options.intra_op_num_threads, options.log_severity_level = max(1, (os.cpu_count() or 1) // 2), 4
        graph = next(filter(Path.exists, map(self._folder.joinpath, _GRAPHS)), self._folder / _GRAPHS[-1])
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def run(self, ids: Sequence[Sequence[int]], types: Sequence[Sequence[int]] | None = None) -> Array:
        """Rows of equal length. Returns the model's first output, averaged over the tokens if it has one for each."""
        tokens = np.array(ids, np.int64)
        given = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.array(types, np.int64) if types else np.zeros_like(tokens),
        }
        try:
            inputs = {each.name: given[each.name] for each in self._session.get_inputs()}
            output: Array = self._session.run(None, inputs)[0]
        except Exception as error:  # The runtime's errors share no base class.
            raise self._unusable(error) from None
        return output.mean(axis=1) if output.ndim == 3 else output

    def _unusable(self, error: Exception) -> InputError:
        fix = f"It needs {_TOKENIZER} and one of {', '.join(_GRAPHS)}" if self._is_folder else "Delete that folder"
        return InputError("invalid_model", f"The model in {self._folder} fails: {headline(str(error), 200)} {fix}.")


class TransformerEmbedder:
    prompt_chunks = 40

    def __init__(self, name: str, network: Network) -> None:
        self.name = self.identity = name
        self._network = network

    def is_ready(self) -> bool:
        return self._network.is_ready()

    async def prepare(self) -> None:
        await asyncio.to_thread(self._network.fetch)

    async def embed(self, texts: Sequence[str], meter: Meter) -> Array:
        # One at a time: padding costs more than batches save, and a quantized model's output depends on its batch.
        return np.concatenate([await asyncio.to_thread(self._embed, text) for text in texts])

    def _embed(self, text: str) -> Array:
        return self._network.run([self._network.tokenizer.encode(as_prose(text)).ids])


def as_prose(text: str) -> str:
    """These models were trained on prose, and would spend most of their window on punctuation."""
    return " ".join(part for word in words_in(text.encode())[:_MAX_TOKENS] for part in parts_of(word.decode()))
