"""Loaded by every Python that a check starts, so Python 2 must be able to read it."""

import os
import sys

if sys.version_info[:2] > (3, 5):  # noqa: UP036
    __import__("overnight_finder")

# Give way to the `sitecustomize` that this one hides.
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]  # noqa: PTH120
this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if __name__ not in str(error):
        raise
finally:
    sys.modules.setdefault(__name__, this)
