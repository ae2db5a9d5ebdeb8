"""A review, as lines for a person, and as an exit status."""

from textwrap import indent

from overnight.states import Severity
from overnight.text import count
from overnight_cli import report
from overnight_cli.client import Json
from overnight_cli.terminal import note, say, say_json

_MOST_OMISSIONS = 20


def conclusion(review: Json) -> str:
    held, found = sum(each["state"] == "held" for each in review["findings"]), _open(review)
    text = f"{count(len(found), 'finding')}, {sum(each['reproduced'] for each in found)} reproduced"
    if review["conclusion"] != "findings":
        text = review["conclusion"].replace("_", " ")
    return text + f", {held} held back" * bool(held)


def label(finding: Json) -> str:
    return f"{finding['severity']}, {'reproduced' if finding['reproduced'] else 'reasoned'}"


def exit_status(review: Json, fail_on: Severity | None) -> int:
    if fail_on and any(Severity(each["severity"]).reaches(fail_on) for each in _open(review)):
        return 1
    return 0 if review["conclusion"] in ("clean", "findings") else report.DID_NOT_FINISH


def show(review: Json, *, as_json: bool) -> None:
    if as_json:
        say_json(review)
    write, name = note if as_json else say, report.short_id({"id": review["runId"]})
    write(f"\n{name}  {conclusion(review)}", "bold green" if review["conclusion"] == "clean" else "bold yellow")
    write(f"{review['name']} ({review['base'][:12]}..{review['head'][:12]})", "dim")
    if review["base"] == review["head"]:
        write("\nThe head has no commit that the base lacks. Commit your change, or give another --base.", "yellow")
    for text, style in ((review.get("summary"), None), (review.get("problem"), "yellow")):
        if text:
            write(f"\n{text}", style)
    for each in _open(review):
        write(f"\n{each['path']}:{each['line']}  {each['title']}", "bold")
        write(f"  {label(each)} ({each['id']})", "dim")
        if as_json:
            continue
        write(indent(each["body"], "  "))
        if "suggestion" in each:
            write(f"  Suggested:\n{indent(each['suggestion'], '    ')}")
        if tried := each.get("reproduction"):
            shown = (
                f"\n{indent(tried['command'], '    ')}\n  It prints:\n{indent(tried['output'] or '(nothing)', '    ')}"
            )
            write(f"  Reproduction: {tried['remark']}{shown if each['reproduced'] else ''}")
    if unread := [
        f"{each['path']} ({each['reason'].replace('_', ' ')})" for each in review["notRead"][:_MOST_OMISSIONS]
    ]:
        more = review["notReadTotal"] - len(unread)
        write(f"\nNot read: {', '.join(unread)}" + f", and {more:,} more" * (more > 0))
    usage = review["usage"]
    used = f"{count(usage['steps'], 'step')}, {count(usage['totalTokens'], 'token')}"
    write(f"\nUsed:    {used}, cost {report.cost(review)}")
    if found := _open(review):
        write(f"Fix:     overnight fix {' '.join(each['id'] for each in found[:20])}")
    if review["conclusion"] == "running":
        write(f"Follow:  overnight logs -f {name}\nResult:  overnight reviews {name}")


def _open(review: Json) -> list[Json]:
    return [each for each in review["findings"] if each["state"] == "open"]
