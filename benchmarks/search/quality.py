"""How well search ranks, beside BM25 and ripgrep, and what each stage adds.

    python -m benchmarks.search.quality QUERIES.jsonl --keep FOLDER [--only PACKAGE…] [--misses]

A row has `package`, `version`, `query` and `files`, and may have `registry` and `root`. Rows with `secondary_files`
are scored by NDCG@10 over distinct files, and the others by whether one of `files` is among the first five.
The queries beside this file are model-labelled.
The models are those of OVERNIGHT_EMBED_MODEL and OVERNIGHT_RERANK_MODEL.
"""

import argparse
import asyncio
import json
import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean, stdev

from benchmarks.search import baselines, releases
from overnight.index import trees
from overnight.index.encoders.choice import encoders_for
from overnight.index.ranking import STAGES
from overnight.index.searching import Index
from overnight.settings import load

_LIMIT = 50


def score(row: dict, paths: list[str]) -> float:
    files = list(dict.fromkeys(paths))
    relevant = {path.removeprefix(f"{row.get('root', '.')}/") for path in row["files"] + row.get("secondary_files", [])}
    if "secondary_files" not in row:
        return float(not relevant.isdisjoint(files[:5]))
    gains = [1 / math.log2(place + 2) for place in range(10)]
    return sum(gain for gain, path in zip(gains, files, strict=False) if path in relevant) / sum(gains[: len(relevant)])


def baseline_rankings(folder: Path, queries: list[str], kept: Path) -> dict[str, dict[str, list[str]]]:
    path = kept / "baselines" / f"{folder.name}.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    if new := [query for query in queries if query not in known]:
        bm25 = baselines.Bm25(folder)
        for query in new:
            known[query] = {"ripgrep": baselines.ripgrep_files(folder, query)[:10], "BM25": bm25.files(query)[:10]}
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(known))
    return known


async def our_rankings(folder: Path, index: Index, queries: list[str]) -> dict[str, dict[str, list[str]]]:
    encoders, tree, stages = encoders_for(load()), await trees.of_work_tree(folder), list(STAGES)
    if failures := (await index.update(tree, encoders, is_whole=False)).failures:
        raise failures[0]
    plain = replace(encoders, rerankers=())
    ways = {f"+ {stage}": (plain, stages[: place + 1], _LIMIT) for place, stage in enumerate(stages)}
    ways |= {f"all but {stage}": (plain, set(stages) - {stage}, _LIMIT) for stage in stages}
    ways |= {"meaning alone": (plain, ["meaning"], _LIMIT), "all, 10 results": (plain, stages, 10)}
    ways |= {"all": (plain, stages, _LIMIT)} | ({"reranked": (encoders, stages, _LIMIT)} if encoders.rerankers else {})
    rankings: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for query in queries:
        for way, (models, chosen, limit) in ways.items():
            found = await index.search(tree, query, models, limit=limit, with_text=False, stages=chosen)
            if any(note.startswith("Not reranked") for note in found.notes):
                raise SystemExit(found.notes)
            rankings[query][way] = [hit.path for hit in found.hits]
    return rankings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--keep", type=Path, required=True, help="where releases, indexes and baselines are kept")
    parser.add_argument("--only", nargs="+", metavar="PACKAGE")
    parser.add_argument("--misses", action="store_true", help="list the queries that score under 0.7")
    given = parser.parse_args()
    by_release = defaultdict(list)
    for row in map(json.loads, given.queries.read_text().splitlines()):
        if not given.only or row["package"] in given.only:
            by_release[row["package"], row["version"], row.get("registry", "pypi"), row.get("root", ".")].append(row)

    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for release, rows in by_release.items():
        folder, queries = releases.repository(given.keep / "repos", *release), [row["query"] for row in rows]
        theirs = baseline_rankings(folder, queries, given.keep)
        # A package's releases share an index, as a repository's branches do.
        ours = asyncio.run(our_rankings(folder, Index(given.keep / "indexes" / release[0]), queries))
        for row in rows:
            for way, paths in (theirs[row["query"]] | ours[row["query"]]).items():
                scores[way][row["package"]].append(score(row, paths))
            if given.misses and score(row, paths) < 0.7:
                wanted = row["files"] + row.get("secondary_files", [])
                print(f"{folder.name}: {row['query'][:90]!r} wants {wanted}, got {list(dict.fromkeys(paths))[:5]}")

    print(f"{'':22}{'all':>8}{'±':>7}", *(f"{f'{name} {len(each)}':>12}" for name, each in scores["all"].items()))
    for way, by_package in scores.items():
        every = [each for some in by_package.values() for each in some]
        error = stdev(every) / math.sqrt(len(every)) if len(every) > 1 else 0
        print(f"{way:22}{mean(every):8.3f}{error:7.3f}", *(f"{mean(each):12.3f}" for each in by_package.values()))


if __name__ == "__main__":
    main()
