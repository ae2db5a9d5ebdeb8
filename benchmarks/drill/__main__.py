"""The crash drill. It exits 1 if anything was lost or repeated.

    .venv/bin/python -m benchmarks.drill [--kills 100] [--seed 1]

The seed fixes the order of the victims and the gaps between kills.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.drill.killing import drill

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--kills", type=int, default=100)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--keep", action="store_true", help="keep the home and the log even if all is well")
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="drill-"))
print(f"Working in {folder}, which is kept if the drill fails.", file=sys.stderr)
figures, faults = drill(folder, options.kills, options.seed)
print(json.dumps(figures | {"faults": faults}, indent=2))
if not faults and not options.keep:
    shutil.rmtree(folder)
sys.exit(1 if faults else 0)
