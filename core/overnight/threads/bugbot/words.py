"""The words of Bugbot's comments, summary and check."""

from collections.abc import Sequence

from overnight.forge.markdown import BODY_LIMIT, code_block, fit, inline_code, mark, plain, prose
from overnight.forge.types import REVIEW_CHECK_NAME, Conclusion, Report
from overnight.review.types import Omission
from overnight.runs.reviewing.views import Finding, Review
from overnight.states import FindingState
from overnight.text import clip, count

SUMMARY_MARK = mark("bugbot")
_MOST_OMISSIONS = 100
_REASONS = {
    "not_reached": "Not reached",
    "too_large": "Too large",
    "generated": "Generated",
    "binary": "Binary, or over 2 MB",
    "ignored": "Left out by the settings",
}
_CONCLUSIONS: dict[str, Conclusion] = {
    "running": "pending",
    "clean": "success",
    "findings": "failure",
    "could_not_review": "action_required",
    "cancelled": "cancelled",
}


def finding_mark(id: str) -> str:
    return mark(f"finding={id}")


def comment(finding: Finding, handle: str, *, may_suggest: bool) -> str:
    """`may_suggest`: the forge can apply the suggestion to exactly the lines that the comment is on."""
    parts = [_state(finding), f"**{plain(finding.title)}**", _label(finding), *_details(finding, may_suggest)]
    if finding.state == FindingState.OPEN:
        parts.append(f"Reply {inline_code(f'@{handle} fix')} or {inline_code(f'@{handle} dismiss')}.")
    text = fit("\n\n".join(filter(None, parts)), BODY_LIMIT)
    return f"{text}\n\n{finding_mark(finding.id)}"


def review_body(new: int, head: str) -> str:
    return f"Bugbot has {count(new, 'new finding')} on {head[:12]}.\n\n{mark(f'review={head}')}"


def summary(review: Review, inline: set[str], handle: str, link: str | None) -> str:
    """`inline`: the findings that have comments of their own. The others are given in full."""
    cost = review.usage.cost_usd
    facts = [inline_code(review.model.id)] + ([f"cost {inline_code(f'${cost:.2f}')}"] if cost is not None else [])
    facts += [f"[Details]({link})"] if link else []
    facts.append(f"{inline_code(f'@{handle} review')} reviews again")
    if review.conclusion == "findings":
        facts.append(
            f"{inline_code(f'@{handle} fix')} fixes all · {inline_code(f'@{handle} dismiss ID')} dismisses one"
        )
    unread = fit(_not_read(review.not_read, review.not_read_total), BODY_LIMIT // 5)
    text = fit(_account(review, inline), BODY_LIMIT - len(unread.encode()))
    return "\n\n".join(filter(None, (text, unread, f"Overnight · {' · '.join(facts)}", SUMMARY_MARK)))


def check(review: Review, link: str | None) -> Report:
    details = fit(_account(review, {each.id for each in review.findings}), BODY_LIMIT)
    return Report(_CONCLUSIONS[review.conclusion], _title(review), details, link or review.pr_url, REVIEW_CHECK_NAME)


def not_started(problem: str, handle: str, url: str) -> Report:
    details = f"{plain(clip(problem, 2000))}\n\nOnce that is mended, write {inline_code(f'@{handle} review')}."
    return Report("action_required", f"Could not review: {problem}", details, url, REVIEW_CHECK_NAME)


def _title(review: Review) -> str:
    unfixed = [each for each in review.findings if each.state == FindingState.OPEN]
    skipped = sum(each.reason == "too_large" for each in review.not_read)
    title = {
        "running": "Reviewing",
        "clean": "No open findings" if review.findings else "No findings",
        "findings": f"{count(len(unfixed), 'finding')}, {sum(each.reproduced for each in unfixed)} reproduced",
        "could_not_review": "Could not review",
        "cancelled": "Superseded or cancelled",
    }[review.conclusion]
    held = sum(each.state == FindingState.HELD for each in review.findings)
    title += f"; {held} held back" * bool(held)
    return title + f"; {count(skipped, 'file')} too large to read" * bool(skipped)


def _account(review: Review, inline: set[str]) -> str:
    parts = [f"### Bugbot: {_title(review)}", f"Commit {review.head[:12]}."]
    if review.problem:
        start = "It did not read everything. " if review.conclusion == "findings" else ""
        parts.append(start + plain(clip(review.problem, 1000)))
    if shown := [each for each in review.findings if each.state != FindingState.HELD]:
        ordered = sorted(shown, key=lambda each: each.state != FindingState.OPEN)
        rows = [
            "| Finding | Where | Severity | Evidence | State | Id |",
            "|---|---|---|---|---|---|",
            *map(_row, ordered),
        ]
        parts.append("\n".join(rows))
    for each in review.findings:
        if each.state == FindingState.OPEN and each.id not in inline:
            parts += [f"#### {plain(each.title)}", f"{_place(each)} · {_label(each)}", *_details(each, False)]
    return "\n\n".join(filter(None, parts))


def _row(finding: Finding) -> str:
    place = inline_code(f"{finding.path}:{finding.line}", in_table=True)
    evidence = "reproduced" if finding.reproduced else "reasoned"
    return f"| {plain(finding.title)} | {place} | {finding.severity} | {evidence} | {finding.state} | `{finding.id}` |"


def _place(finding: Finding) -> str:
    return inline_code(f"{finding.path}:{finding.line}")


def _label(finding: Finding) -> str:
    evidence = "**reproduced**" if finding.reproduced else "reasoned, not reproduced"
    return f"{finding.severity.capitalize()} severity · {evidence}"


def _state(finding: Finding) -> str:
    if finding.state == FindingState.FIXED:
        return f"**Fixed in {(finding.fixed_in or '')[:12]}.**"
    return "**Dismissed.**" if finding.state == FindingState.DISMISSED else ""


def _details(finding: Finding, may_suggest: bool) -> list[str]:
    parts = [prose(finding.body)]
    if finding.suggestion and finding.state == FindingState.OPEN:
        lines = f"line {finding.line}" + (f" to {finding.end_line}" if finding.end_line > finding.line else "")
        parts += [] if may_suggest else [f"Suggested for {lines}:"]
        parts.append(code_block(finding.suggestion, "suggestion" if may_suggest else ""))
    if finding.reproduced and (tried := finding.reproduction):
        output = code_block(tried.output, "text") if tried.output else ""
        shown = (plain(tried.remark), code_block(tried.command, "bash"), output)
        parts += ["<details><summary>Reproduction</summary>", *shown, "</details>"]
    return parts


def _not_read(omissions: Sequence[Omission], total: int) -> str:
    lines = []
    for reason, name in _REASONS.items():
        if paths := [each.path for each in omissions if each.reason == reason]:
            more = f", and {len(paths) - _MOST_OMISSIONS:,} more" * (len(paths) > _MOST_OMISSIONS)
            lines.append(f"- {name}: {', '.join(map(inline_code, paths[:_MOST_OMISSIONS]))}{more}")
    return "\n".join([f"**Not read** ({count(total, 'file')})", "", *lines]) if lines else ""
