from hypothesis import given
from hypothesis import strategies as st

from overnight.context.parts import ALWAYS, Part, fit

PARTS = st.lists(st.builds(Part, st.just("part"), st.text(min_size=1), st.sampled_from([1, 2, 3, 50, ALWAYS])))


@given(PARTS, st.integers(0, 200))
def test_as_much_is_kept_as_fits_and_the_lowest_go_first(parts, budget):
    prompt = fit(parts, budget)

    kept = [report for report in prompt.parts if report.kept]
    dropped = [report for report in prompt.parts if not report.kept]
    used = sum(report.tokens for report in kept)
    assert used <= budget or all(report.priority == ALWAYS for report in kept)
    if dropped:
        best = max(report.priority for report in dropped)
        assert best < min((report.priority for report in kept), default=ALWAYS)
        assert used + sum(report.tokens for report in dropped if report.priority == best) > budget
    assert prompt.text == "".join(p.render() for p, r in zip(parts, prompt.parts, strict=True) if r.kept).rstrip("\n")
