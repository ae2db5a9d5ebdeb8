"""Running a finding's script, each time in a fresh sandbox, to see whether it shows a bug that the change brings."""

import asyncio
import posixpath
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from overnight.review import disguises
from overnight.review.change import Change
from overnight.review.diff import MAX_FILE_BYTES
from overnight.review.types import Failure, Proof
from overnight.sandbox.types import FileError, Progress, Sandbox
from overnight.text import clip, from_output, headline, storable
from overnight.workspace.checkout import GIT_DIR
from overnight.workspace.environment import Environment, SetupError

MAX_OUTPUT_CHARACTERS = 3000
_MOST_DISGUISED = 50
_KIND = re.compile(
    r"\b(?:[A-Z]\w{0,60}(?:Error|Exception)|Error(?=:)|StopIteration|panic(?:ked)?|Segmentation fault)\b"
)
_MISSING = re.compile(
    r"no module named|cannot import name|has no attribute|is not defined|unexpected keyword|is not a function"
    r"|cannot find|does not provide an export|undefined(?::| method| reference)|no such (?:file|option|command)"
    r"|command not found|positional argument|unrecognized argument|invalid choice|can't open file",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Trial:
    failure: Failure | None
    output: str

    @property
    def last_words(self) -> str:
        return re.sub(r"\d+", "0", self.output.strip().rpartition("\n")[2])


@dataclass
class Prover:
    environment: Environment
    change: Change
    timeout: float
    on_progress: Progress

    async def prove(self, script: str, path: str) -> Proof:
        """`path`: the finding's."""
        if words := await asyncio.to_thread(disguises.inspection, script, [file.path for file in self.change.files]):
            return Proof(verdict="unproven", reason=f"It reads the code or its history: {headline(words, 100)}")
        await self.environment.clear_checks()
        try:
            return await self._prove(script, path)
        except SetupError as error:
            return Proof(verdict="unproven", reason=f"Set-up fails on the head. {headline(error.problem, 300)}")

    async def recheck(self, script: str, failure: Failure) -> Literal["stands", "fixed", "unknown"]:
        """`unknown`: the script no longer fits the code, as after a rename."""
        await self.on_progress("Running an earlier finding's reproduction")
        with suppress(SetupError):
            trial = await self._try(script, self.change.head)
            return "fixed" if not trial.failure else "stands" if trial.failure == failure else "unknown"
        return "unknown"

    async def _prove(self, script: str, path: str) -> Proof:
        head, base = self.change.head, self.change.base
        await self.on_progress("Running the reproduction on the head and the base")
        first = await self._try(script, head)
        if not first.failure:
            return Proof(verdict="passes", reason="It passes on the head.", output=first.output)

        def unproven(reason: str) -> Proof:
            return Proof(verdict="unproven", reason=reason, output=first.output)

        before = await self._try(script, base)
        # Failing before it reaches any changed file is the script's own fault.
        is_lost = first.failure.missing and not any(
            posixpath.basename(f.path) in first.output for f in self.change.files
        )
        if before.failure == first.failure:
            return unproven("It fails in the same way on the base.")
        if before.failure and is_lost:
            return unproven("It fails on the base too, and on the head it calls something that is not there.")
        if (await self._try(script, head)).failure != first.failure:
            return unproven("It does not fail in the same way twice on the head.")
        if (await self._try(script, head, disguised=path)).failure != first.failure or _is_same(
            await self._try(script, base, disguised=path), first
        ):
            return unproven("Its result changes when comments are added, so it reads the code's text.")
        on_base = "fails in another way on" if before.failure else "passes on"
        reason = f"It fails twice on {head[:12]}, and {on_base} the base, {base[:12]}."
        return Proof(verdict="reproduced", reason=reason, output=first.output, failure=first.failure)

    async def _try(self, script: str, commit: str, *, disguised: str | None = None) -> _Trial:
        async with self.environment.fresh(commit) as sandbox:
            # Without a history, no script can tell which commit it is on.
            await sandbox.run(f"rm -rf .git {GIT_DIR}", timeout=600)
            if commit == self.change.base and (copies := self._copies()):
                await sandbox.run(copies, timeout=600)
            if disguised:
                await self._disguise(sandbox, commit, disguised)
            result = await sandbox.run(script, timeout=self.timeout)
        output = from_output(result.head + (b"\n[...]\n" if result.omitted else b"") + result.tail)
        if result.ending != "exited":
            output += f"\n[Stopped: {result.ending.replace('_', ' ')}.]"
        failure = Failure(
            status=str(result.exit_code) if result.ending == "exited" else result.ending,
            kinds=tuple(sorted(set(_KIND.findall(output)))[:20]),
            missing=tuple(sorted({words.lower() for words in _MISSING.findall(output)})),
        )
        return _Trial(None if result.ok else failure, clip(output.strip(), MAX_OUTPUT_CHARACTERS))

    def _copies(self) -> str:
        """Gives the base's files their new names too, or an old bug in a renamed file would seem new."""
        moves = [
            (shlex.quote(f"./{f.old_path}"), shlex.quote(f"./{f.path}")) for f in self.change.files if f.status == "R"
        ]
        return "\n".join(storable(f'mkdir -p "$(dirname {new})" && cp -n {old} {new}') for old, new in moves)

    async def _disguise(self, sandbox: Sandbox, commit: str, first: str) -> None:
        change = self.change
        files = [file for file in change.files if file.hunks and file.is_regular]
        for file in sorted(files, key=lambda file: file.path != first)[:_MOST_DISGUISED]:
            sides = [(change.head, file.path), (change.base, file.old_path)]
            (_, path), other = sides if commit == change.head else sides[::-1]
            with suppress(FileError):
                is_absent = commit == change.base and file.status == "A"
                # A file that the base lacks gets text that no language can run.
                own = b")\n" if is_absent else await sandbox.read_file(path, limit=MAX_FILE_BYTES)
                if text := disguises.disguise(path, own, await change.mirror.read(*other) or b""):
                    await sandbox.write_file(path, text)


def _is_same(one: _Trial, other: _Trial) -> bool:
    return (one.failure, one.last_words) == (other.failure, other.last_words)
