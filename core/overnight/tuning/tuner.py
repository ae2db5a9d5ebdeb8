"""The policy gradient: each token that the model wrote is pushed by its run's advantage, within PPO's clip.

TRL's trainers sample for themselves, one conversation at a time. These runs were sampled elsewhere, and are chains.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from overnight.tuning import llama_cpp
from overnight.tuning.orders import GGUF_FILE, OPTIMIZER_FILE, Recipe, Report, Sample, TuningError
from overnight.tuning.sequences import Encoder, Tokens

CLIP = 0.2
_BATCH_TOKENS = 1024
"""Short sequences share a pass up to this size. A longer one goes alone, and is computed twice to save memory."""
_MOST_PADDING = 1.2


class _Piece(NamedTuple):
    tokens: Tokens
    advantage: float


class Tuner:
    def __init__(self, recipe: Recipe, parent: Path | None = None) -> None:
        self._recipe, self._random = recipe, random.Random(recipe.seed)
        torch.manual_seed(recipe.seed)
        self._device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(recipe.base)
            precision = torch.float32 if self._device.type == "cpu" else torch.bfloat16
            base = AutoModelForCausalLM.from_pretrained(recipe.base, dtype=precision, device_map=self._device)
        except (OSError, ValueError) as error:
            raise TuningError(
                f"{recipe.base} cannot be loaded ({str(error).splitlines()[0][:200]}). Set OVERNIGHT_WEIGHTS_BASE to "
                "the served model's name on the Hugging Face Hub, or to a folder with its safetensors."
            ) from None
        if recipe.needs_gguf:
            llama_cpp.require_known(base.config)
        fresh = LoraConfig(
            r=recipe.rank, lora_alpha=2 * recipe.rank, target_modules="all-linear", task_type="CAUSAL_LM"
        )
        self.model = (
            PeftModel.from_pretrained(base, parent, is_trainable=True) if parent else get_peft_model(base, fresh)
        )
        self._encoder = Encoder(self.tokenizer, recipe.template)
        self._trained = [each for each in self.model.parameters() if each.requires_grad]
        self._optimizer = torch.optim.Adam(self._trained, lr=recipe.rate)
        if parent and (parent / OPTIMIZER_FILE).exists():
            self._optimizer.load_state_dict(torch.load(parent / OPTIMIZER_FILE, self._device, weights_only=True))
            self._optimizer.param_groups[0]["lr"] = recipe.rate
        # Dropout would make a token's chance differ between two passes, which the clip would take for a move.
        for module in self.model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0

    def learn(self, samples: Sequence[Sample]) -> Report:
        """One round, on runs that the model made as it is now."""
        self._encoder.require_calls([each for sample in samples for each in sample.conversations])
        runs, left_out = self._encode(samples)
        if not runs:
            raise TuningError(
                f"The model wrote nothing within the first {self._recipe.longest:,} tokens of any conversation. "
                "Raise OVERNIGHT_WEIGHTS_TOKENS."
            )
        self._random.shuffle(runs)
        updates = min(self._recipe.updates, len(runs))
        shares = [[piece for run in runs[start::updates] for piece in run] for start in range(updates)]
        steps = [list(_batches(share)) for share in shares]
        # For the first update the model is still the one that made the runs.
        with torch.no_grad():
            before = [[self._chances(batch) if number else None for batch in step] for number, step in enumerate(steps)]
        sizes, clipped, counted = [sum(sum(piece.tokens.written) for piece in share) for share in shares], 0, 0
        for step, olds, size in zip(steps, before, sizes, strict=True):
            for batch, old in zip(step, olds, strict=True):
                new = self._chances(batch)
                pushes = [piece.advantage for piece in batch for _ in range(sum(piece.tokens.written))]
                advantages = torch.tensor(pushes, device=self._device)
                ratio = (new - (new.detach() if old is None else old)).exp()
                free, held = ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages
                (-torch.minimum(free, held).sum() / size).backward()
                clipped, counted = clipped + int((held < free).sum()), counted + len(pushes)
            if not torch.nn.utils.clip_grad_norm_(self._trained, 1).isfinite():
                raise TuningError("The gradient is not a number. Lower OVERNIGHT_WEIGHTS_RATE.")
            self._optimizer.step()
            self._optimizer.zero_grad()
        self.model.eval()
        return Report(sum(sizes), left_out, round(clipped / counted, 4), self._device.type)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder, save_embedding_layers=False)
        if llama_cpp.knows(self.model.config):
            llama_cpp.write(self.model, folder / GGUF_FILE)
        if self._recipe.goes_on:
            torch.save(self._optimizer.state_dict(), folder / OPTIMIZER_FILE)

    def _encode(self, samples: Sequence[Sample]) -> tuple[list[list[_Piece]], int]:
        """Also returns how many written tokens did not fit."""
        runs, left_out = [], 0
        for sample in samples:
            pieces = []
            for ids, written in (each for talk in sample.conversations for each in self._encoder.sequences(talk)):
                left_out += sum(written[self._recipe.longest :])
                # Nothing predicts a sequence's first token, and nothing after its last written one is needed.
                if end := max(
                    (at + 1 for at, own in enumerate(written[: self._recipe.longest]) if at and own), default=0
                ):
                    pieces.append(_Piece(Tokens(ids[:end], (False, *written[1:end])), sample.advantage))
            runs += [pieces] * bool(pieces)
        return runs, left_out

    def _chances(self, batch: Sequence[_Piece]) -> torch.Tensor:
        """The log-probability of each written token, in order."""
        width = max(len(piece.tokens.ids) for piece in batch)
        # A token attends only to earlier ones, so padding at the end needs no mask.
        ids, written = (
            torch.tensor([[*row, *[padding] * (width - len(row))] for row in rows], device=self._device)
            for rows, padding in zip(zip(*(piece.tokens for piece in batch), strict=True), (0, False), strict=True)
        )
        wanted = written[:, 1:]
        self.model.train()
        if width > _BATCH_TOKENS:
            self.model.activation_checkpointing_enable({"use_reentrant": False})
        elif self.model.is_activation_checkpointing:
            self.model.activation_checkpointing_disable()
        # Scores for every position of a long conversation would take more memory than the model does.
        with self.model.get_output_embeddings().register_forward_pre_hook(lambda _, given: given[0][wanted][None]):
            scores = self.model(input_ids=ids[:, :-1], use_cache=False).logits[0]
        return -torch.nn.functional.cross_entropy(scores.float(), ids[:, 1:][wanted], reduction="none")


def _batches(pieces: Sequence[_Piece]) -> Iterator[list[_Piece]]:
    """Tries at one task are often alike to the token, and then one pass does for all that push the same way."""
    pushes = defaultdict[tuple[Tokens, bool], float](float)
    for piece in pieces:
        pushes[piece.tokens, piece.advantage > 0] += piece.advantage
    batch: list[_Piece] = []
    for (tokens, _), advantage in sorted(pushes.items(), key=lambda each: len(each[0][0].ids)):
        width = len(tokens.ids)
        if batch and ((len(batch) + 1) * width > _BATCH_TOKENS or width > _MOST_PADDING * len(batch[0].tokens.ids)):
            yield batch
            batch = []
        batch.append(_Piece(tokens, advantage))
    yield batch
