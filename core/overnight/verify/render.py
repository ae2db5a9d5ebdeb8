"""A receipt in words: for a terminal, for a pull request, and for the model that must repair its change."""

from collections.abc import Callable, Iterator

from overnight.text import clip, headline
from overnight.verify.receipt import CheckResult, Flag, Names, Outcome, Receipt

MARKDOWN_LIMIT = 30_000
_NAMES_SHOWN = 10
_COMMAND_CHARACTERS = 160
_OUTPUTS_SHOWN = 3
_MARKS = {"passed": "✓", "failed": "✗", "no_worse": "=", "unchecked": "?"}
_NO_PROOF = "No test fails without the change and passes with it."


def as_lines(receipt: Receipt) -> list[str]:
    lines = [receipt.reason]
    for check in receipt.checks:
        lines.append(f"  {_MARKS[check.status]} {headline(check.command, _COMMAND_CHARACTERS)}: {check.note}")
        lines.append(f"      change: {_figures(check)}; base: {_figures(check.base)}")
        lines += [f"      {label}: {_names(names, str)}" for label, names in _lists(check)]
        if check.status != "passed":
            lines.append(f"      Log: overnight logs --check {check.logs[0]}")
    lines += [f"  ! {_flag(flag, str)}" for flag in receipt.flags] + _more_flags(receipt)
    return lines + _proof(receipt, str) + ([receipt.setup_output] if receipt.setup_output else [])


def as_markdown(receipt: Receipt) -> str:
    # The command line imports this module for `as_lines`, and should not wait for a Markdown parser.
    from overnight.forge.markdown import code_block, fit, inline_code, plain

    commits = f"Checked on {receipt.commit} against {receipt.base_commit}, in fresh sandboxes."
    parts = [f"### Receipt: {inline_code(receipt.verdict)}", f"{plain(receipt.reason)} {commits}"]
    parts += _proof(receipt, inline_code)
    if receipt.checks:
        rows = [
            f"| {inline_code(headline(check.command, _COMMAND_CHARACTERS), in_table=True)} "
            f"| {_MARKS[check.status]} {plain(check.note)} | {_figures(check)} | {_figures(check.base)} |"
            for check in receipt.checks
        ]
        parts.append("\n".join(["| Check | Result | With the change | Base |", "|---|---|---|---|", *rows]))
    points = [f"- **Flag:** {_flag(flag, inline_code)}" for flag in receipt.flags] + _more_flags(receipt)
    points += [f"- {label}: {_names(names, inline_code)}" for check in receipt.checks for label, names in _lists(check)]
    parts.append("\n".join(points))
    parts += [code_block(clip(output, 2000), "text") for _, output in list(_failures(receipt))[:_OUTPUTS_SHOWN]]
    return fit("\n\n".join(filter(None, parts)), MARKDOWN_LIMIT)


def repair_request(receipt: Receipt) -> str | None:
    """None unless something failed. A flag is for a person to judge: the task may well have called for it."""
    if receipt.verdict != "failed":
        return None
    parts = ["The platform ran the checks on your change in a fresh sandbox, and it did not pass."]
    parts += failures_in(receipt)
    parts.append("Mend the cause without weakening a test, then call `finish`. If you cannot, finish and say why.")
    return "\n\n".join(parts)


def grounds(receipt: Receipt) -> str:
    """Why a change may not land, for a model."""
    return "\n\n".join([receipt.reason, *failures_in(receipt), *(_flag(flag, str) for flag in receipt.flags)])


def failures_in(receipt: Receipt) -> list[str]:
    failures = list(_failures(receipt))
    shown = [f"{what}\n<output>\n{output}\n</output>" for what, output in failures[:_OUTPUTS_SHOWN]]
    return shown + [what for what, _ in failures[_OUTPUTS_SHOWN:]]


def _failures(receipt: Receipt) -> Iterator[tuple[str, str]]:
    if receipt.setup_output:
        yield receipt.reason, receipt.setup_output
    for check in receipt.checks:
        if check.status == "failed":
            lists = "".join(f"\n{label}: {_names(names, str)}" for label, names in _lists(check))
            yield f"`{clip(check.command, 1000)}` {check.note} ({_figures(check)}).{lists}", check.output


def _figures(outcome: Outcome | None) -> str:
    if outcome is None:
        return "not run"
    ending = outcome.ending.replace("_", " ") if outcome.exit_code is None else f"exit {outcome.exit_code}"
    counts = [f"{number:,} {name}" for name, number in outcome.tests or () if number]
    return ", ".join([ending, *counts, f"{outcome.seconds:.1f} s"])


def _lists(check: CheckResult) -> list[tuple[str, Names]]:
    lists = (("Failing", check.failing), ("Failing on the base too", check.already_failing), ("Flaky", check.flaky))
    return [(label, names) for label, names in lists if names]


def _names(names: Names, quote: Callable[[str], str]) -> str:
    more = names.total - _NAMES_SHOWN
    return ", ".join(map(quote, names.names[:_NAMES_SHOWN])) + (f", and {more:,} more" if more > 0 else "")


def _flag(flag: Flag, quote: Callable[[str], str]) -> str:
    place = f"{quote(flag.path)}: " if flag.path else ""
    return f"{place}{flag.message} {_names(flag.tests, quote)}".strip()


def _more_flags(receipt: Receipt) -> list[str]:
    more = receipt.flags_total - len(receipt.flags)
    return [f"- And {more:,} more flags."] if more else []


def _proof(receipt: Receipt, quote: Callable[[str], str]) -> list[str]:
    if receipt.fail_to_pass:
        return [f"Fails without the change and passes with it: {_names(receipt.fail_to_pass, quote)}"]
    turned = [check for check in receipt.checks if check.passed and check.base and not check.base.passed]
    if turned and not receipt.flags:
        return [f"The check {quote(headline(turned[0].command, _COMMAND_CHARACTERS))} fails without the change."]
    return [_NO_PROOF] if receipt.checks else []
