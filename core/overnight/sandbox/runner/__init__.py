"""The first process of every sandbox. It is mounted there alone, so it imports only the standard library and itself."""

# Imports are most of a sandbox's start. They leave no garbage, and asyncio would load TLS, which nothing here speaks.
BOOT = (
    "import gc, sys; gc.disable(); sys.modules['ssl'] = None; from runner.server import main; "
    "gc.freeze(); gc.enable(); main()"
)
