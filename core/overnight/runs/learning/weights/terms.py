"""Which model is trained, and whether the settings are enough for that."""

from overnight.errors import InputError
from overnight.models.catalog import check_model, settings_of
from overnight.models.jobs import Purpose, model_for
from overnight.models.lora_servers import LoraServer, open_server
from overnight.settings import Settings
from overnight.store.tables import Version

PREFIX = "openai-compatible:"
ADAPTER_PREFIX = "overnight-"
MAX_TEMPLATE_BYTES = 1024 * 1024


def model(settings: Settings) -> str:
    name = check_model(model_for(settings, Purpose.CODE), settings)
    if not name.startswith(PREFIX):
        fix = f"Serve it yourself and name it as {PREFIX}NAME, or unset OVERNIGHT_WEIGHTS_BASE"
        raise InputError("invalid_model", f"The weights of {name}, which writes the code, cannot be trained. {fix}.")
    return name


def server(settings: Settings) -> LoraServer:
    if not settings.weights_folder:
        fix = "Set OVERNIGHT_WEIGHTS_FOLDER to one that the workers and the model server share"
        raise InputError("invalid_model", f"Adapters reach the model server through a folder. {fix}.")
    name = model(settings)
    return open_server(name.removeprefix(PREFIX), settings_of(name, settings))


def template(settings: Settings) -> str | None:
    if not (path := settings.weights_template):
        return None
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEMPLATE_BYTES + 1)
        if len(data) <= MAX_TEMPLATE_BYTES:
            return data.decode("utf-8-sig").replace("\r\n", "\n")
        cause = "it is over 1 MB"
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8")
    raise InputError("invalid_setting", f"{path}: {cause}. OVERNIGHT_WEIGHTS_TEMPLATE must be a chat template's file.")


def fitting(version: Version | None, settings: Settings) -> Version | None:
    """On any other base model than its own, an adapter is noise."""
    return version if version and version.content["base"] == settings.weights_base else None


def adapter_of(version: Version | None) -> str | None:
    return version.content["adapter"] if version else None
