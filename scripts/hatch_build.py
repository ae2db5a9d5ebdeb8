"""Puts the built dashboard into the wheel and the sdist. An editable install does not wait for it."""

import sys
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))
import dashboard

sys.path.pop(0)


class DashboardHook(BuildHookInterface):
    def dependencies(self):
        """conda-forge's client, only where Node.js must be fetched."""
        if dashboard.is_built() or dashboard.has_node():
            return []
        return [needed for needed in self.metadata.core.dependencies if needed.startswith("py-rattler")]

    def initialize(self, version, build_data):
        if version == "editable":
            return
        try:
            dashboard.build()
        except dashboard.BuildError as error:
            sys.exit(f"{error}\nTo install without the dashboard, set HATCH_BUILD_NO_HOOKS=true.")
        build_data["artifacts"].append(f"/{dashboard.STATIC.relative_to(dashboard.ROOT)}/")
