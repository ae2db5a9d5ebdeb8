"""An installation's settings: `OVERNIGHT_*` variables, over the same keys in the home's `settings.toml`."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError

from overnight.errors import InputError
from overnight.text import from_document

PREFIX = "OVERNIGHT_"
FILE_NAME = "settings.toml"
MAX_FILE_BYTES = 1024 * 1024


def _split(value: object) -> object:
    return tuple(filter(None, re.split(r"[,;\s]+", value))) if isinstance(value, str) else value


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _web_address(value: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]+\S*", value, re.IGNORECASE):
        raise ValueError("must be an address that starts with http:// or https://")
    return value.rstrip("/")


def _header_safe(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", value.get_secret_value()):
        raise ValueError("must be ASCII without spaces; copy it again")
    return value


WebAddress = Annotated[str, AfterValidator(_web_address)]
Key = Annotated[SecretStr, AfterValidator(_header_safe)]
Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Connections(BaseModel):
    """Where models and forges are, and their keys. These variables also work without the prefix."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    anthropic_api_key: Key | None = None
    anthropic_base_url: WebAddress | None = None
    openai_api_key: Key | None = None
    openai_base_url: WebAddress | None = None
    github_token: Key | None = None
    github_url: WebAddress = "https://github.com"
    github_api_url: WebAddress | None = None
    gitea_token: Key | None = None
    gitea_url: WebAddress | None = None


class Settings(Connections):
    home: Path
    cache: Path
    url: WebAddress | None = None
    api_key: Key | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_lower)] = "info"

    model: str | None = None
    context_window: int | None = Field(default=None, ge=1024)
    max_output_tokens: int | None = Field(default=None, ge=16)
    model_timeout: float = Field(default=1800, gt=0)
    input_price: Price | None = None
    cached_input_price: Price | None = None
    output_price: Price | None = None

    max_steps: int = Field(default=1000, ge=1)
    max_cost: float = Field(default=20, gt=0, allow_inf_nan=False)
    max_tokens: int = Field(default=100_000_000, ge=1)
    repair_rounds: int = Field(default=2, ge=0, le=20)

    sandbox: Annotated[Literal["bubblewrap", "bwrap"], BeforeValidator(_lower)] = "bubblewrap"
    sandbox_memory_mb: int = Field(default=8192, ge=64)
    sandbox_processes: int = Field(default=2048, ge=16)
    sandbox_output_mb: int = Field(default=256, ge=1)
    sandbox_paths: Annotated[tuple[Path, ...], BeforeValidator(_split)] = ()
    allowed_hosts: Annotated[tuple[str, ...], BeforeValidator(_split)] = ()
    setup_timeout: float = Field(default=1800, gt=0)
    check_timeout: float = Field(default=1800, gt=0)

    database_url: str | None = None
    temporal_address: str | None = None


def load(environ: Mapping[str, str] = os.environ) -> Settings:
    given = {name: value.strip() for name, value in environ.items() if value.strip()}
    home = _folder(given.get(f"{PREFIX}HOME", "~/.overnight"))
    values: dict[str, Any] = {"cache": Path(given.get("XDG_CACHE_HOME", "~/.cache"), "overnight")}
    values |= _read_file(home / FILE_NAME)
    values |= {key: given[key.upper()] for key in Connections.model_fields if key.upper() in given}
    values |= {key: given[PREFIX + key.upper()] for key in Settings.model_fields if PREFIX + key.upper() in given}
    values |= {"home": home, "cache": _folder(str(values["cache"]))}
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(
            "invalid_setting",
            f"The setting {variable(str(problem['loc'][0]))} is wrong: {reason}. "
            f"Correct it in the environment or in {home / FILE_NAME}.",
        ) from None


def variable(key: str) -> str:
    """The name by which people know a setting."""
    return key.upper() if key in Connections.model_fields else PREFIX + key.upper()


def _folder(path: str) -> Path:
    return Path(path).expanduser().resolve()


def _read_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError("invalid_setting", f"{path} is over 1 MB. It should hold only lines of `key = value`.")
    try:
        table = tomllib.loads(from_document(path.read_bytes()))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            "invalid_setting", f'{path} is not valid TOML: {error}. A line looks like: model = "anthropic:NAME"'
        ) from None
    values = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_").removeprefix(PREFIX.lower())
        if key not in Settings.model_fields:
            near = difflib.get_close_matches(key, Settings.model_fields, 1)
            fix = f"Did you mean `{near[0]}`?" if near else "Remove it."
            raise InputError("invalid_setting", f"{path} has the unknown key `{written}`. {fix}")
        values[key] = value.strip() if isinstance(value, str) else value
    return values
