"""Base, trained, and trained with the summary's tokens masked, with Overnight's own trainer on one thread.

    python -m benchmarks.weights.summaries RESULTS.jsonl [--seeds 3] [--on development]

It needs the `weights` extra. Results are added to the file as they come, and a second start goes on from there.
Runs are sampled in this process, without sandboxes; `benchmarks.weights.cycle` takes the task through the product.
"""

import argparse
import json
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, quantiles

import torch

from benchmarks.weights.tasks import ANSWER_TOKENS, MODEL, SUMMARY_TOKENS, TEMPLATE, Task, tasks
from overnight.learning.advantages import over_the_rest, reward_of
from overnight.tuning.orders import Recipe, Sample
from overnight.tuning.tuner import Tuner

ARMS = ("trained", "masked")
_BATCH = 64


@dataclass
class Run:
    task: Task
    summary: dict
    answer: dict

    @property
    def succeeded(self) -> bool:
        return self.task.is_answered_by(self.answer["content"])

    def conversations(self, *, masked: bool) -> list[dict]:
        first = [*reading(self.task), self.summary | {"weight": int(not masked)}]
        return [{"messages": first}, {"messages": [*answering(self.task, self.summary), self.answer]}]


def reading(task: Task) -> list[dict]:
    return [
        {"role": "user", "content": f"<task>\n{task.question}\n</task>"},
        {"role": "tool", "content": f"Notes: {task.notes}"},
        {"role": "user", "content": "Summarize."},
    ]


def answering(task: Task, summary: dict) -> list[dict]:
    progress = f'<your_progress note="">\n{summary["content"]}\n</your_progress>'
    return [{"role": "user", "content": f"<task>\n{task.question}\n</task>\n\n{progress}"}]


@torch.no_grad()
def write(tuner: Tuner, conversations: Sequence[list[dict]], limit: int, *, greedy: bool) -> list[dict]:
    """The next message of each. A prompt that several share is read once."""
    tokenizer, options = tuner.tokenizer, {"chat_template": TEMPLATE.read_text(), "add_generation_prompt": True}
    prompts = [tokenizer.apply_chat_template(each, tokenize=False, **options) for each in conversations]
    distinct = list(dict.fromkeys(prompts))
    given = tokenizer(distinct, padding=True, padding_side="left", return_tensors="pt")
    mask, rows = given.attention_mask, torch.tensor([distinct.index(each) for each in prompts])
    read = tuner.model(**given, position_ids=(mask.cumsum(1) - 1).clamp(min=0), logits_to_keep=1)
    cache, scores, mask = read.cache, read.logits[rows, -1], mask[rows]
    cache.batch_select_indices(rows)
    going, written = torch.arange(len(prompts)), [[] for _ in prompts]
    for step in range(limit):
        chosen = scores.argmax(1) if greedy else torch.multinomial(scores.softmax(1), 1)[:, 0]
        for row, id in zip(going.tolist(), chosen.tolist(), strict=True):
            written[row].append(id)
        rows = (chosen != tokenizer.eos_token_id).nonzero()[:, 0]
        if not len(rows) or step == limit - 1:
            break
        cache.batch_select_indices(rows)
        going, mask = going[rows], torch.nn.functional.pad(mask[rows], (0, 1), value=1)
        places = mask.sum(1, keepdim=True) - 1
        following = tuner.model(chosen[rows, None], attention_mask=mask, position_ids=places, cache=cache)
        scores = following.logits[:, -1]
    return [
        {
            "role": "assistant",
            "content": tokenizer.decode(ids, skip_special_tokens=True),
            "cut_off": ids[-1] != tokenizer.eos_token_id,
        }
        for ids in written
    ]


def play(tuner: Tuner, given: Sequence[Task], *, greedy: bool) -> list[Run]:
    runs = []
    for start in range(0, len(given), _BATCH):
        batch = given[start : start + _BATCH]
        summaries = write(tuner, list(map(reading, batch)), SUMMARY_TOKENS, greedy=greedy)
        answers = write(tuner, list(map(answering, batch, summaries)), ANSWER_TOKENS, greedy=greedy)
        runs += map(Run, batch, summaries, answers)
    return runs


def train(tuner: Tuner, arguments: argparse.Namespace, seed: int, *, masked: bool) -> list[float]:
    """Returns the rate of success in each round."""
    rates, practice, size = [], tasks("training", arguments.rounds * arguments.tasks, seed), arguments.group
    for number in range(arguments.rounds):
        chosen = practice[number :: arguments.rounds]
        runs, samples = play(tuner, [task for task in chosen for _ in range(size)], greedy=False), []
        for start in range(0, len(runs), size):
            group = {at: reward_of("verified" if runs[at].succeeded else "failed") for at in range(start, start + size)}
            samples += [Sample(by, runs[at].conversations(masked=masked)) for at, by in over_the_rest(group).items()]
        if samples:
            tuner.learn(samples)
        rates.append(fmean(run.succeeded for run in runs))
        print(f"  round {number + 1}: {rates[-1]:.2f}, {time.process_time():.0f} s", flush=True)
    return rates


def measure(arguments: argparse.Namespace, arm: str, seed: int) -> dict:
    began = time.process_time()
    tuner = Tuner(Recipe(MODEL, arguments.rank, arguments.rate, arguments.updates, 512, TEMPLATE.read_text(), seed))
    rates = [] if arm == "base" else train(tuner, arguments, seed, masked=arm == "masked")
    tuner.model = tuner.model.merge_and_unload()
    runs = play(tuner, tasks(arguments.on, arguments.number), greedy=True)
    return {
        "arm": arm,
        "seed": seed,
        "rounds": rates,
        "succeeded": [int(run.succeeded) for run in runs],
        "carried": [int(run.task.is_in(run.summary["content"])) for run in runs],
        "examples": [[run.task.question, run.summary["content"], run.answer["content"]] for run in runs[:6]],
        "seconds": round(time.process_time() - began),
    }


def interval(gains: Sequence[Sequence[int]]) -> str:
    """Of each seed's gain on each task. The bootstrap draws both the seeds and the tasks."""
    chance, means = random.Random(0), []
    for _ in range(4000):
        columns = chance.choices(range(len(gains[0])), k=len(gains[0]))
        means.append(fmean(row[at] for row in chance.choices(gains, k=len(gains)) for at in columns))
    low, *_, high = quantiles(means, n=40)
    return f"{100 * fmean(map(fmean, gains)):+.1f} points ({100 * low:+.1f} to {100 * high:+.1f})"


def report(results: dict[tuple[str, int], dict], seeds: range) -> None:
    rows = {arm: [results[arm, seed] for seed in seeds] for arm in ARMS} | {"base": [results["base", 0]] * len(seeds)}
    for arm, found in rows.items():
        solved, carried = ([sum(each[what]) for each in found] for what in ("succeeded", "carried"))
        print(f"{arm}: solved {solved}, summaries with the fact {carried}, of {len(found[0]['succeeded'])}")
    for one, other in (("trained", "base"), ("masked", "base"), ("trained", "masked")):
        pairs = zip(rows[one], rows[other], strict=True)
        gains = [[a - b for a, b in zip(x["succeeded"], y["succeeded"], strict=True)] for x, y in pairs]
        print(f"{one} over {other}: {interval(gains)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("--on", choices=("held out", "development"), default="held out")
    parser.add_argument("--only", choices=ARMS, help="So that two processes can share the work.")
    defaults = {"seeds": 3, "number": 200, "rounds": 9, "tasks": 6, "group": 6, "updates": 1, "rank": 8, "rate": 1e-3}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    arguments.results.touch()
    results = {
        (each["arm"], each["seed"]): each for each in map(json.loads, arguments.results.read_text().splitlines())
    }
    for arm, seed in [("base", 0), *((arm, seed) for seed in range(arguments.seeds) for arm in ARMS)]:
        if (arm, seed) not in results and arguments.only in (None, arm):
            results[arm, seed] = found = measure(arguments, arm, seed)
            with arguments.results.open("a") as file:
                print(json.dumps(found), file=file)
            print(f"{arm}, seed {seed}: {sum(found['succeeded'])} in {found['seconds']} s", flush=True)
    if not arguments.only:
        report(results, range(arguments.seeds))


if __name__ == "__main__":
    main()
