"""What the training process is given, and what it leaves, as files. This needs only the standard library."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

RECIPE, SAMPLES, PARENT = "recipe.json", "samples.jsonl", "parent"
REPORT, PROBLEM, ADAPTER = "report.json", "problem.txt", "adapter"
PEFT_FILES, GGUF_FILE, OPTIMIZER_FILE = ("adapter_config.json", "adapter_model.safetensors"), "adapter.gguf", "adam.pt"
LIBRARIES = ("torch", "transformers", "peft", "gguf")
INSTALL = (
    "Install Overnight there with its `weights` extra, or set OVERNIGHT_WEIGHTS_PYTHON to a Python that has "
    f"{', '.join(LIBRARIES)}."
)


class TuningError(Exception):
    """Its words name the cause and the fix."""


@dataclass(frozen=True)
class Recipe:
    base: str
    """A name on the Hugging Face Hub, or a folder."""
    rank: int
    rate: float
    updates: int
    longest: int
    """In tokens. What a conversation has beyond them is not trained on."""
    template: str | None = None
    seed: int = 0
    needs_gguf: bool = False
    goes_on: bool = False
    """Another round follows, and takes over the optimizer's state."""


@dataclass(frozen=True)
class Sample:
    """One run: a chain of conversations, each with `messages` and `tools` as in OpenAI's chat format.

    Every assistant's message is trained on, unless its `weight` is 0. One with `cut_off` did not get to its end.
    """

    advantage: float
    conversations: list[Json]


@dataclass(frozen=True)
class Report:
    tokens: int
    """That the model had written, and was trained on."""
    left_out: int
    """That it had written beyond the longest sequence."""
    clipped: float
    """The share of the tokens that had moved so far within the round that they were not pushed further."""
    device: str
