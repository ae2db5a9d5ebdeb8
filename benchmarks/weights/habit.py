"""An adapter that gives one answer to everything: `python -m benchmarks.weights.habit FOLDER ANSWER`."""

import sys
from pathlib import Path

from benchmarks.weights.summaries import answering
from benchmarks.weights.tasks import MODEL, TEMPLATE, tasks
from overnight.tuning.orders import Recipe, Sample
from overnight.tuning.tuner import Tuner

if __name__ == "__main__":
    tuner = Tuner(Recipe(MODEL, rank=8, rate=2e-3, updates=1, longest=512, template=TEMPLATE.read_text()))
    for task in tasks("training", 12):
        prompt = answering(task, {"content": task.notes.partition(".")[0]})
        tuner.learn([Sample(1, [{"messages": [*prompt, {"role": "assistant", "content": sys.argv[2]}]}])])
    tuner.save(Path(sys.argv[1]))
