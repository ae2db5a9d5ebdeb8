"""The kinds of value that settings have: how each is read from text, and what is refused."""

import json
import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from overnight.states import Deed
from overnight.text import from_document

MIN_KEY_CHARACTERS = 32
_MAX_KEY_FILE_BYTES = 1024 * 1024
# A second @ means a password that was not escaped, and its end would be shown as the host's name.
_POSTGRESQL = re.compile(r"postgres(ql)?(\+\w+)?://([^@/?\s]*@)?([^@:/\s]*|\[[0-9a-fA-F:]+\])(:\d{1,5})?([/?][^@\s]*)?")


def _split(value: object) -> object:
    return tuple(filter(None, re.split(r"[,;\s]+", value))) if isinstance(value, str) else value


def _split_at_commas(value: object) -> object:
    """A group's name may have spaces."""
    return tuple(filter(None, map(str.strip, re.split(r"[,;\n]", value)))) if isinstance(value, str) else value


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _deeds(value: object) -> object:
    return () if _lower(value) == "none" else _split(_lower(value))


def _web_address(value: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]\S*", value, re.IGNORECASE):
        raise ValueError("must be an address that starts with http:// or https://")
    return value.rstrip("/")


def _header_safe(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", value.get_secret_value()):
        raise ValueError("must be ASCII without spaces; copy it again")
    return value


def _database_address(value: SecretStr) -> SecretStr:
    if not _POSTGRESQL.fullmatch(value.get_secret_value()):
        raise ValueError("must look like postgresql://user:password@host:5432/database, with %40 for an @ in a part")
    return value


def _blob_address(value: str) -> str:
    if not re.fullmatch(r"s3://[A-Za-z0-9._-]+(/[^?#]*)?|file:///.+", value):
        raise ValueError("must look like s3://bucket/prefix or file:///folder")
    return value


def _redis_address(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"rediss?://([^@/?\s]*@)?[^@/?\s:]+(:\d{1,5})?([/?][^@\s]*)?", value.get_secret_value()):
        raise ValueError("must look like redis://:password@host:6379/0, or rediss:// for TLS")
    return value


def _long_keys(value: SecretStr) -> SecretStr:
    if any(len(key.strip()) < MIN_KEY_CHARACTERS for key in value.get_secret_value().split(",")):
        raise ValueError(f"must have at least {MIN_KEY_CHARACTERS} characters, as from `openssl rand -hex 32`")
    return value


def _json(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise ValueError("must be JSON") from None


def _pairs(value: object) -> object:
    if not isinstance(value, str) or value.startswith("{"):
        return _json(value)
    if not all("=" in pair for pair in value.split(",")):
        raise ValueError("must look like label=value,other=value")
    return {label.strip(): text.strip() for label, _, text in (pair.partition("=") for pair in value.split(","))}


def container_image(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:/@-]{0,511}", value):
        raise ValueError("must name a container image, as in python:3.13-bookworm")
    return value


def _host_and_port(value: str) -> str:
    if not re.fullmatch(r"([A-Za-z0-9.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}", value):
        raise ValueError("must look like host:port")
    return value


def _key_text(value: object) -> object:
    """A private key, or the path of its file. Settings pages often turn its line ends into `\\n` or spaces."""
    if not isinstance(value, str):
        return value
    if "-----BEGIN" not in value:
        try:
            with Path(value).expanduser().open("rb") as file:
                value = from_document(file.read(_MAX_KEY_FILE_BYTES))
        except (OSError, ValueError, RuntimeError):
            raise ValueError("must be a private key's text, or the path of a file that can be read") from None
    found = re.search(r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)((?:[^-]|-(?!-))+)(-----END [A-Z ]+-----)", value)
    if not found:
        raise ValueError("must be a whole private key, from its BEGIN line to its END line")
    return "\n".join([found[1], *found[2].replace("\\r", " ").replace("\\n", " ").split(), found[3], ""])


def _handle(value: object) -> object:
    if not isinstance(value, str) or not re.fullmatch(r"@?[A-Za-z0-9][A-Za-z0-9_.-]{0,49}", value):
        raise ValueError("must be a login, such as overnight")
    return value.removeprefix("@").lower()


def _text(value: object) -> object:
    return str(value) if isinstance(value, int) else value


def _place(path: Path) -> Path:
    """Other processes read it too, and they have other working folders."""
    if not (place := Path(os.path.expanduser(path))).is_absolute() or not str(place).isprintable():
        raise ValueError("must be an absolute path")
    return place


def _model_source(value: str) -> str:
    if value.startswith(("/", "~")):
        return str(_place(Path(value)))
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", value):
        raise ValueError("must be a model's name on the Hugging Face Hub, as OWNER/NAME, or a folder's absolute path")
    return value


ANY_CASE = BeforeValidator(_lower)
AS_JSON = BeforeValidator(_json)
AS_TEXT = BeforeValidator(_text)
AT_COMMAS = BeforeValidator(_split_at_commas)

Place = Annotated[Path, AfterValidator(_place)]
PrivateKey = Annotated[SecretStr, BeforeValidator(_key_text)]
Image = Annotated[str, AfterValidator(container_image)]
LongKey = Annotated[SecretStr, AfterValidator(_long_keys)]
Pairs = Annotated[dict[str, str], BeforeValidator(_pairs)]
Words = Annotated[tuple[str, ...], BeforeValidator(_split)]
Names = Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
Key = Annotated[SecretStr, AfterValidator(_header_safe)]
Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Seconds = Annotated[float, Field(gt=0, le=7 * 24 * 3600)]
Steps = Annotated[int, Field(ge=1, le=10_000_000)]
Tokens = Annotated[int, Field(ge=1, le=10**13)]
Hours = Annotated[float, Field(gt=0, le=100_000)]
Cost = Annotated[float, Field(gt=0, le=1_000_000)]
DatabaseAddress = Annotated[SecretStr, AfterValidator(_database_address)]
RedisAddress = Annotated[SecretStr, AfterValidator(_redis_address)]
BlobAddress = Annotated[str, AfterValidator(_blob_address)]
HostAndPort = Annotated[str, AfterValidator(_host_and_port)]
Handle = Annotated[str, BeforeValidator(_handle)]
Deeds = Annotated[tuple[Deed, ...], BeforeValidator(_deeds)]
Paths = Annotated[tuple[Path, ...], BeforeValidator(_split)]
ModelSource = Annotated[str, Field(max_length=1000), AfterValidator(_model_source)]
