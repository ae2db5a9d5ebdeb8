"""How often an issue's true duplicate is ranked first, or in the first five, beside TF-IDF.

    python -m benchmarks.duplicates ISSUES.jsonl

A row has id, title, body, created and duplicate_of, a list of earlier ids. The baseline needs scikit-learn.
"""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from overnight.index.encoders.choice import Encoders, encoders_for
from overnight.settings import load
from overnight.triage import dry_run, exports
from overnight.triage.similar import Weights

DEPTH = 10


def tf_idf(issues):
    texts = [f"{each.title} {each.title} {each.body}" for each in issues]
    matrix = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(texts)
    similar = {}
    for place, issue in enumerate(issues):
        scores = (matrix[:place] @ matrix[place].T).toarray().ravel()
        similar[issue.id] = [issues[each].id for each in np.argsort(-scores, kind="stable")[:DEPTH]]
    return similar


def ours(export, encoders, **changes):
    ranking = dry_run.rank(export, encoders, DEPTH, replace(Weights(), **changes))
    if encoders.embedders and not ranking.embedder:
        sys.exit("The embedder is not ready. Run `overnight index` once, or set OVERNIGHT_EMBED_MODEL=none.")
    return {id: [other.id for other, _ in matches] for id, matches in ranking.similar.items()}


def main(path):
    data = Path(path).read_bytes()
    export, rows = exports.read(data), map(json.loads, filter(bytes.strip, data.splitlines()))
    truth = {row["id"]: set(row["duplicate_of"]) for row in rows if row["duplicate_of"]}
    methods = {
        "TF-IDF": lambda: tf_idf(export.oldest_first()),
        "Overnight, no embedder": lambda: ours(export, Encoders()),
        "Overnight": lambda: ours(export, encoders_for(load())),
        "No embedder, no age": lambda: ours(export, Encoders(), age=0),
        "No embedder, no neighbours": lambda: ours(export, Encoders(), neighbours=0),
        "Words alone": lambda: ours(export, Encoders(), age=0, neighbours=0),
    }
    print(
        f"{len(export.issues)} issues, {len(truth)} with a duplicate\n\n| | First | In five | CPU |\n|---|---|---|---|"
    )
    for name, method in methods.items():
        began, similar = time.process_time(), method()
        hits = [sum(not wanted.isdisjoint(similar[id][:depth]) for id, wanted in truth.items()) for depth in (1, 5)]
        shares = " | ".join(f"{each / len(truth):.1%} ({each})" for each in hits)
        print(f"| {name} | {shares} | {time.process_time() - began:.1f} s |")


if __name__ == "__main__":
    main(*sys.argv[1:])
