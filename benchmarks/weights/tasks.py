"""The task: read who lives where, summarize, and then say from the summary alone where one of them lives."""

import random
import re
from dataclasses import dataclass
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = Path(__file__).with_name("template.jinja")
SUMMARY_TOKENS, ANSWER_TOKENS, FACTS = 8, 6, 4
# No person or city is in two of the sets. Settings were chosen on `development`.
_SETS = {
    "training": (
        "Anna Ben Carl David Emma Frank Grace Henry Jack Kate Leo Mary Nick Paul Rose Sam",
        "Paris Rome Berlin Madrid Tokyo Boston Dublin Vienna Cairo Sydney Moscow Chicago Delhi Toronto Lisbon Miami",
    ),
    "development": (
        "Adam Bob Clara Dan Eve Fred Helen Ian Jane Luke",
        "Munich Milan Dallas Beijing Oxford Geneva Houston Mumbai Venice Atlanta",
    ),
    "held out": (
        "Alice Brian Chris Diana Eric George Hannah James Laura Mark Nancy Oliver Peter Sarah Tom Victor",
        "London Athens Prague Seattle Denver Warsaw Amsterdam Brussels Shanghai Montreal Detroit Naples Glasgow "
        "Istanbul Stockholm Melbourne",
    ),
}


@dataclass(frozen=True)
class Task:
    notes: str
    question: str
    answer: str
    others: tuple[str, ...]

    def is_in(self, text: str) -> bool:
        return self.answer in re.findall(r"\w+", text)

    def is_answered_by(self, text: str) -> bool:
        """Naming several cities earns nothing."""
        return self.is_in(text) and set(self.others).isdisjoint(re.findall(r"\w+", text))


def tasks(kind: str, number: int, seed: int = 0) -> list[Task]:
    chance, found = random.Random(f"{kind} {seed}"), {}
    people, cities = map(str.split, _SETS[kind])
    while len(found) < number:
        homes = list(zip(chance.sample(people, FACTS), chance.sample(cities, FACTS), strict=True))
        notes, (who, where) = " ".join(f"{name} lives in {city}." for name, city in homes), chance.choice(homes)
        others = tuple(city for city in cities if city != where)
        found[notes] = Task(notes, f"Where does {who} live?", where, others)
    return list(found.values())
