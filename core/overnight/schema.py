"""The base of every model that appears in the API."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Schema(BaseModel):
    """snake_case in Python, camelCase in JSON."""

    # There are hundreds, and a process uses few of them.
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )
