"""The first process of every sandbox. It is mounted there alone, so it imports only the standard library and itself."""

# Imports are most of a sandbox's start. They leave no garbage, and nothing here speaks TLS or opens an archive.
BOOT = (
    "import gc, sys; gc.disable(); sys.modules.update(dict.fromkeys(('ssl', 'bz2', 'lzma'))); "
    "from runner.server import main; gc.freeze(); gc.enable(); main()"
)
