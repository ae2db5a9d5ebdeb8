"""Print the API's OpenAPI file. It needs no database and no home."""

import json
from unittest.mock import MagicMock

from overnight_api.app import create_app

# Only requests use the platform.
print(json.dumps(create_app(MagicMock(), lambda: False).openapi(), indent=2))
