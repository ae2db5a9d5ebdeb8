"""A supervisor in the background. Its argument is the descriptor of the home's lock."""

import gc
import sys

# As in `overnight_cli.main`: looking for garbage would take a fifth of the imports' time.
gc.set_threshold(50_000)

from overnight_cli.stack.supervisor import run_in_background  # noqa: E402

run_in_background(int(sys.argv[1]))
