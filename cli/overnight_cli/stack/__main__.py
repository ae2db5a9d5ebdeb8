"""A supervisor in the background. Its argument is the descriptor of the home's lock."""

import gc
import sys

# Until `memory.keep_tidy` takes over. A person is waiting, and what a start makes is nearly all there to stay.
gc.disable()

from overnight_cli.stack import background  # noqa: E402

background.run(int(sys.argv[1]))
