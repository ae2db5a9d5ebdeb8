"""A supervisor in the background. Its argument is the descriptor of the home's lock."""

import gc
import sys

# Until `memory.keep_tidy` takes over. A person is waiting, and what a start makes is nearly all there to stay.
gc.disable()

from overnight_cli.stack.supervisor import run_in_background  # noqa: E402

run_in_background(int(sys.argv[1]))
