"""One round of training, on the files of the working folder."""

import json
import os
import threading
from pathlib import Path

from overnight.tuning import orders
from overnight.tuning.orders import Recipe, Sample, TuningError


def train(folder: Path) -> None:
    try:
        import torch

        from overnight.tuning.tuner import Tuner
    except ImportError as error:
        raise TuningError(
            f"The trainer lacks a library ({str(error).splitlines()[0][:200]}). {orders.INSTALL}"
        ) from None
    recipe, parent = Recipe(**json.loads((folder / orders.RECIPE).read_bytes())), folder / orders.PARENT
    with (folder / orders.SAMPLES).open("rb") as lines:
        samples = [Sample(**json.loads(line)) for line in lines]
    try:
        tuner = Tuner(recipe, parent if parent.exists() else None)
        report = tuner.learn(samples)
    except torch.OutOfMemoryError:
        raise TuningError("The GPU ran out of memory. Lower OVERNIGHT_WEIGHTS_TOKENS, or use a larger one.") from None
    tuner.save(folder / orders.ADAPTER)
    (folder / orders.REPORT).write_text(json.dumps(vars(report)))


def _end_with_the_worker() -> None:
    """The worker holds the other end of standard input. If it is killed, the next one needs the GPU."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    try:
        train(Path())
    except TuningError as problem:
        Path(orders.PROBLEM).write_text(str(problem), "utf-8")
    # Unloading PyTorch takes a second.
    os._exit(0)
