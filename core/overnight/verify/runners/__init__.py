"""Per-test results from any check command, which runs as it was written."""

from overnight.verify.runners.run import run_check
from overnight.verify.runners.types import CheckRun, Outcome

__all__ = ["CheckRun", "Outcome", "run_check"]
