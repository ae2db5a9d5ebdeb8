"""What a draft saves a local model, in fp32 on one thread, beside plain greedy decoding.

    python -m benchmarks.apply.drafts RELEASES [--model HuggingFaceTB/SmolLM2-135M-Instruct] [--files 5]

It needs an environment with Overnight, torch and transformers. The model, which must speak ChatML, is asked to copy a
file, and its reply is prefilled. A file counts if the copy has nine tenths of its text, in order.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.apply.cases import COPIED, cases, copying_prompt, likeness, prefill
from overnight.agent.editing.rewriting import request_for
from overnight.agent.editing.sketches import Code

LOST = 0.7
FENCE = "\n```"
DRAFTING = {"prompt_lookup_num_tokens": 48, "max_matching_ngram_size": 8}


@dataclass
class Decoded:
    tokens: list[int]
    copied: bool
    drafted: int
    passes: int
    cpu: float
    wall: float
    reading: float
    """The processor time of the first pass, which reads the prompt."""


def decode(model, tokenizer, change, sketch, **options) -> Decoded:
    request = request_for(Code.of(change.before.text), sketch, "", "")
    prompt = tokenizer(copying_prompt(request), return_tensors="pt")
    size, passes = prompt.input_ids.shape[1], []

    def text(ids) -> str:
        return prefill(request) + tokenizer.decode(ids[0, size:], skip_special_tokens=True)

    def is_over(ids, _, **__):
        written = text(ids)
        return torch.tensor([FENCE in written or likeness(written, request.draft[: len(written)]) < LOST])

    def count(_, __, given, ___) -> None:
        passes.append((given["input_ids"].shape[1], time.process_time()))

    with model.register_forward_hook(count, with_kwargs=True):
        cpu, wall = time.process_time(), time.perf_counter()
        limit = len(tokenizer(request.draft).input_ids)
        ids = model.generate(**prompt, do_sample=False, max_new_tokens=limit, stopping_criteria=[is_over], **options)
        ended, wall = time.process_time(), time.perf_counter() - wall
    copied = likeness(text(ids), request.draft) >= COPIED
    # An accepted draft can reach past the closing fence, or the limit, where plain decoding stops.
    end = next((end for end in range(size, ids.shape[1]) if FENCE in text(ids[:, :end])), ids.shape[1])
    tokens = ids[0, size : min(end, size + limit)].tolist()
    drafted = sum(read for read, _ in passes) - size - (len(passes) - 1)
    return Decoded(tokens, copied, drafted, len(passes), ended - cpu, wall, passes[0][1] - cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("releases", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--files", type=int, default=5)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    rows = []
    for change, sketch in cases(arguments.releases):
        fast = decode(model, tokenizer, change, sketch, **DRAFTING)
        if not fast.copied:
            print(f"{change.path}: cannot copy it", flush=True)
            continue
        plain = decode(model, tokenizer, change, sketch)
        rows.append(_figures(plain, fast))
        print(f"{change.path}: same output {plain.tokens == fast.tokens}; {_shown(rows[-1])}", flush=True)
        if len(rows) == arguments.files:
            break
    print(f"Medians of {len(rows)}:", _shown({name: median(row[name] for row in rows) for name in rows[0]}))


def _figures(plain: Decoded, fast: Decoded) -> dict[str, float]:
    return {
        "tokens": len(plain.tokens),
        "acceptance": (len(fast.tokens) - fast.passes) / fast.drafted,
        "tokens a pass": len(fast.tokens) / fast.passes,
        "plain, s": plain.cpu,
        "prompt, s": plain.reading,
        "ratio of decoding": (plain.cpu - plain.reading) / (fast.cpu - plain.reading),
        "ratio with the prompt": plain.cpu / fast.cpu,
        "the same by the clock": plain.wall / fast.wall,
    }


def _shown(figures: dict[str, float]) -> str:
    return "; ".join(f"{name} {value:.2f}" for name, value in figures.items())


if __name__ == "__main__":
    main()
