"""The servers: the embedded stack, and the production processes."""

import gc

# Their libraries make millions of lasting objects as they load, and searching those for cycles slows each start.
gc.set_threshold(50_000)
