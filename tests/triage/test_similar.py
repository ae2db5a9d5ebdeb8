"""Ranking earlier issues."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from overnight.triage.similar import Corpus, Text, Weights

DAY = 86_400
WORDS = st.lists(st.sampled_from(["crash", "parseFile", "é", "打开文件", "1.2", "", "!"]), max_size=4).map(" ".join)


def places(texts, **options):
    return [each.place for each in Corpus(texts, **options).similar(len(texts) - 1, 10)]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.builds(Text, WORDS, WORDS, st.sampled_from([None, 0, DAY])), max_size=10), st.integers(1, 5))
def test_every_match_is_earlier_so_no_chain_is_a_cycle(texts, limit):
    corpus = Corpus(texts)
    for place, text in enumerate(texts):
        found = corpus.similar(place, limit)
        assert len({each.place for each in found}) == len(found) <= limit
        assert all(0 <= each.place < place and 0 < each.likeness <= 1 for each in found)
        assert found or text not in texts[:place] or not text.title.strip(" !")


def test_of_equal_matches_the_recent_one_wins_but_no_age_outweighs_a_copy():
    titles = ("Crash", "Crash", "Crash on save")
    assert places([Text(title, "", day * DAY) for title, day in zip(titles, (0, 300, 301), strict=True)]) == [1, 0]
    titles = ("Crash on save", "Crash on load", "Crash on save")
    assert places([Text(title, "", day * DAY) for title, day in zip(titles, (0, 3000, 3000), strict=True)]) == [0, 1]
    assert places([Text("Crash", "", None)] * 3) == [0, 1]


def test_an_issue_like_the_best_match_is_lifted():
    titles = ["login theme dark", "login token expired", "session drops token expired", "login session drops"]
    texts = [Text(title, "", None) for title in [*titles[:3], "theme", "dark", titles[3]]]
    assert (places(texts, weights=Weights(neighbours=0)), places(texts)) == ([2, 0, 1], [2, 1, 0])


def test_vectors_find_what_shares_no_word():
    texts = [Text(title, "", None) for title in ("Add themes", "It hangs", "Freeze")]
    assert (places(texts), places(texts, vectors=np.array([[0, 1], [1, 0], [1, 0]]))) == ([], [1])
