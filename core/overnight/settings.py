"""An installation's settings: `OVERNIGHT_*` variables, over the same keys in the home's `settings.toml`."""

import difflib
import math
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from overnight import documents
from overnight.errors import InputError
from overnight.redaction import has_login
from overnight.setting_types import (
    ANY_CASE,
    AS_JSON,
    AS_TEXT,
    AT_COMMAS,
    BlobAddress,
    Cost,
    DatabaseAddress,
    Deeds,
    Handle,
    HostAndPort,
    Hours,
    Image,
    Key,
    LongKey,
    ModelSource,
    Names,
    Pairs,
    Paths,
    Place,
    Price,
    PrivateKey,
    RedisAddress,
    Seconds,
    Steps,
    Tokens,
    WebAddress,
    Words,
)
from overnight.states import Deed, ReviewMode, Role, TriageMode
from overnight.text import from_document

PREFIX = "OVERNIGHT_"
FILE_NAME = "settings.toml"
MAX_FILE_BYTES = 1024 * 1024
MAX_MODELS_FOR_A_JOB = 5
MAX_DESCRIBED_MODELS = 40
_SHORTEST_REAL_KEY = 20

Models = Annotated[tuple[str, ...], Field(max_length=MAX_MODELS_FOR_A_JOB), AT_COMMAS]


class ModelFacts(BaseModel):
    """Where one model is, and what no list says about it."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    base_url: WebAddress | None = None
    api_key: Key | None = None
    context_window: int | None = Field(default=None, ge=1024)
    max_output_tokens: int | None = Field(default=None, ge=16)
    input_price: Price | None = None
    cached_input_price: Price | None = None
    output_price: Price | None = None
    sees_images: bool | None = None


class Connections(BaseModel):
    """Where models and forges are, and their keys. These variables also work without the prefix."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    anthropic_api_key: Key | None = None
    anthropic_base_url: WebAddress | None = None
    openai_api_key: Key | None = None
    openai_base_url: WebAddress | None = None
    github_token: Key | None = None
    github_url: WebAddress = "https://github.com"
    github_api_url: WebAddress | None = None
    gitea_token: Key | None = None
    gitea_url: WebAddress | None = None


class RunSettings(Connections):
    """What may differ between two runs on one stack."""

    model: str | None = None
    fallback_model: Models = ()
    code_model: Models = ()
    plan_model: Models = ()
    review_model: Models = ()
    triage_model: Models = ()
    apply_model: Models = ()
    rerank_model: Models = ()
    embed_model: Models = ()
    models: Annotated[dict[str, ModelFacts], Field(max_length=MAX_DESCRIBED_MODELS), AS_JSON] = {}
    summarize_at: int | None = Field(default=None, ge=100)
    context_window: int | None = Field(default=None, ge=1024)
    max_output_tokens: int | None = Field(default=None, ge=16)
    model_timeout: Seconds = 1800
    input_price: Price | None = None
    cached_input_price: Price | None = None
    output_price: Price | None = None
    model_sees_images: bool | None = None

    max_steps: Steps = 1000
    max_cost: Cost = 20
    max_tokens: Tokens = 100_000_000
    max_hours: Hours = 168
    stall_steps: Steps = 500
    repair_rounds: int = Field(default=2, ge=0, le=20)
    setup_timeout: Seconds = 1800
    setup_cache_hours: float = Field(default=24, ge=0, le=100_000)
    check_timeout: Seconds = 1800
    search_hints: int = Field(default=5, ge=0, le=30)
    review_max_cost: Cost = 5
    reproduction_timeout: Seconds = 300


class Settings(RunSettings):
    home: Path
    cache: Path
    url: WebAddress | None = None
    api_key: Key | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], ANY_CASE] = "info"
    log_format: Annotated[Literal["text", "json"], ANY_CASE] = "text"
    public_url: WebAddress | None = None
    secret_key: LongKey | None = None
    temporal_address: str | None = None
    temporal_namespace: str = "default"
    temporal_api_key: Key | None = None
    temporal_tls: bool = False
    temporal_tls_ca: FilePath | None = None
    temporal_tls_cert: FilePath | None = None
    temporal_tls_key: FilePath | None = None
    redis_url: RedisAddress | None = None
    database_url: DatabaseAddress | None = None
    blob_url: BlobAddress | None = None
    blob_endpoint: WebAddress | None = None
    index_seconds: float = Field(default=300, ge=0, le=7 * 24 * 3600)
    reap_interval: Seconds = 60
    idle_sandbox_hours: Hours = 1
    retention_days: float = Field(default=30, gt=0, le=100_000)
    max_active_runs: int = Field(default=500, ge=1)
    max_active_runs_per_repository: int = Field(default=500, ge=1)
    worker_runs: int = Field(default=500, ge=1, le=100_000)
    drain_seconds: float = Field(default=60, ge=0, le=86_400)

    github_app_id: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,100}$"), AS_TEXT] | None = None
    github_app_key: PrivateKey | None = None
    github_webhook_secret: SecretStr | None = None
    gitea_webhook_secret: SecretStr | None = None
    github_write_seconds: float = Field(default=1, ge=0, le=60)
    poll_seconds: float | None = Field(default=None, ge=0, le=86_400)
    handle: Handle = "overnight"
    label: str = Field(default="overnight", max_length=100)
    review: Annotated[ReviewMode, ANY_CASE] = "auto"
    triage: Annotated[TriageMode, ANY_CASE] = "request"
    triage_may_apply: Deeds = tuple(Deed)
    triage_max_cost: Cost = 2
    triage_outsiders_a_day: int = Field(default=20, ge=0, le=100_000)
    learn_hours: float = Field(default=5, ge=0.0002, le=10_000)
    learn_accepted: float = Field(default=0.75, ge=-100, le=100)
    learn_silent: float = Field(default=0, ge=-100, le=100, validate_default=True)
    learn_rejected: float = Field(default=-0.25, ge=-100, le=100, validate_default=True)
    learn_exploration: float = Field(default=0.02, ge=0, le=1)
    learn_share: float = Field(default=0.5, gt=0, lt=1)
    learn_minimum: int = Field(default=20, ge=4, le=2000)
    weights_base: ModelSource | None = None
    weights_server: Annotated[Literal["llama.cpp", "vllm"], ANY_CASE] = "llama.cpp"
    weights_folder: Place | None = None
    weights_template: Place | None = None
    weights_python: Place | None = None
    weights_tasks: int = Field(default=16, ge=1, le=200)
    weights_held_out: int = Field(default=8, ge=1, le=200)
    weights_at_once: int = Field(default=8, ge=1, le=1000)
    weights_group: int = Field(default=4, ge=2, le=32)
    weights_rounds: int = Field(default=1, ge=1, le=100)
    weights_steps: Steps = 100
    weights_updates: int = Field(default=4, ge=1, le=1000)
    weights_rank: int = Field(default=16, ge=1, le=256)
    weights_rate: float = Field(default=5e-5, gt=0, le=1)
    weights_tokens: int = Field(default=32_768, ge=16, le=2_000_000)
    weights_hours: float = Field(default=2, gt=0, le=168)
    max_rounds: int = Field(default=5, ge=0, le=1000)
    commit_name: str = Field(default="Overnight", max_length=100, pattern=r"^[^<>\x00-\x1f]+$")
    commit_email: str = Field(default="overnight@localhost", max_length=200, pattern=r"^[^<>\s\x00]+$")
    signing_key: PrivateKey | None = None

    oidc_issuer: WebAddress | None = None
    oidc_client_id: Annotated[str, AS_TEXT] | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: Words = ("openid", "email", "profile")
    oidc_groups_claim: str = "groups"
    oidc_admin_groups: Names = ()
    oidc_member_groups: Names = ()
    oidc_viewer_groups: Names = ()
    oidc_trust_email: bool = False
    github_client_id: str | None = None
    github_client_secret: SecretStr | None = None
    allowed_users: Words = ()
    default_role: Annotated[Role, ANY_CASE] = Role.MEMBER
    session_hours: Hours = 7 * 24
    rate_limit: int = Field(default=1200, ge=0)

    sandbox: Annotated[Literal["bubblewrap", "bwrap", "docker", "podman", "kubernetes"], ANY_CASE] = (
        "bubblewrap" if sys.platform == "linux" else "docker" if shutil.which("docker") else "podman"
    )
    sandbox_memory_mb: int = Field(default=8192, ge=64)
    sandbox_processes: int = Field(default=2048, ge=16)
    sandbox_output_mb: int = Field(default=256, ge=1)
    sandbox_paths: Paths = ()
    allowed_hosts: Words = ()

    sandbox_image: Image = "python:3.13-bookworm"
    sandbox_cpus: float = Field(default=2, ge=0.01, le=10_000)
    sandbox_disk_mb: int = Field(default=20_480, ge=128)
    sandbox_runtime_class: str | None = None

    sandbox_namespace: Annotated[str, Field(pattern=r"^[a-z0-9-]{1,63}$")] | None = None
    sandbox_kit_image: Image | None = None
    sandbox_kit_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    sandbox_key: LongKey | None = None
    sandbox_cpu_request: float = Field(default=0.25, ge=0.001, le=10_000)
    sandbox_memory_request_mb: int = Field(default=1024, ge=1)
    sandbox_node_selector: Pairs = {}
    sandbox_pod_labels: Pairs = {}
    sandbox_pod_annotations: Pairs = {}
    sandbox_tolerations: Annotated[tuple[dict[str, str | int], ...], AS_JSON] = ()
    sandbox_pull_secrets: Words = ()
    sandbox_warm_pool: int = Field(default=0, ge=0, le=1000)
    sandbox_start_timeout: Seconds = 600
    egress_proxy: HostAndPort | None = None
    waive_network_policy: bool = False

    @field_validator("learn_silent", "learn_rejected")
    @classmethod
    def _in_order(cls, value: float, info: ValidationInfo) -> float:
        above = "learn_accepted" if info.field_name == "learn_silent" else "learn_silent"
        if value >= info.data.get(above, math.inf):
            raise ValueError(f"must be less than {variable(above)}")
        return value

    @property
    def database_file(self) -> Path:
        return self.home / "overnight.db"

    def require(self, purpose: str, *keys: str) -> None:
        if missing := [variable(key) for key in keys if not getattr(self, key)]:
            raise InputError("invalid_setting", f"For {purpose}, set {', '.join(missing)}. See docs/operating.md.")

    def credentials(self) -> dict[str, str]:
        """By their variables' names, for redaction."""
        given = {variable(key): value.get_secret_value() for key, value in self if isinstance(value, SecretStr)}
        keys = (facts.api_key for facts in self.models.values())
        given |= {f"{PREFIX}MODELS_{number}": key.get_secret_value() for number, key in enumerate(keys, 1) if key}
        # An address such as redis://localhost:6379/0 is in many a repository.
        given |= {name: "" for name, value in given.items() if name.endswith("_URL") and not has_login(value)}
        # Servers that need no key are given a word such as `anything`, which must not vanish from people's code.
        return {name: value for name, value in given.items() if len(value) >= _SHORTEST_REAL_KEY}

    def overrides(self, *, with_defaults: bool = False) -> dict[str, Any]:
        """The run settings that a person gave, keys included, for a stack that was started without them."""
        defaults = RunSettings.model_fields.keys() - Connections.model_fields.keys() if with_defaults else set()
        given = {key: getattr(self, key) for key in RunSettings.model_fields if key in self.model_fields_set | defaults}
        return {key: revealed(value) for key, value in given.items()}

    def overridden(self, overrides: Mapping[str, Any]) -> "Settings":
        given = RunSettings.model_validate(overrides)
        keys = set(given.model_fields_set)
        for leaders, followers in _TOGETHER:
            if any(key in given.model_fields_set and getattr(given, key) != getattr(self, key) for key in leaders):
                keys.update(followers)
        return self.model_copy(update={key: getattr(given, key) for key in keys})


def revealed(value: Any) -> Any:
    """A setting as JSON can hold it, keys included."""
    if isinstance(value, dict | ModelFacts):
        return {name: revealed(each) for name, each in dict(value).items() if each is not None}
    return value.get_secret_value() if isinstance(value, SecretStr) else value


# A key is meant for one server, and a window and prices for one model: changing the first drops the second.
_TOGETHER = (
    (("anthropic_base_url",), ("anthropic_api_key",)),
    (("openai_base_url",), ("openai_api_key",)),
    (("github_url", "github_api_url"), ("github_token", "github_url", "github_api_url")),
    (("gitea_url",), ("gitea_token",)),
    (("model",), ("context_window", "max_output_tokens", "input_price", "cached_input_price", "output_price")),
    (("model",), ("model_sees_images",)),
)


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
        key, *within = problem["loc"]
        where = f" at {', '.join(map(str, within))}" if key == "models" and within else ""
        raise InputError(
            "invalid_setting",
            f"The setting {variable(str(key))} is wrong{where}: {reason}. "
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
        table = documents.parse_toml(from_document(documents.read_file(path, MAX_FILE_BYTES)))
    except ValueError as error:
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
