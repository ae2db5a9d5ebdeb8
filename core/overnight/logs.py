"""The server's own log, on standard error. Prompts, output and keys never go here."""

import logging
import sys
from contextvars import ContextVar

import structlog

from overnight.redaction import Redactor
from overnight.settings import Settings

SECRETS: ContextVar[Redactor | None] = ContextVar("secrets", default=None)
"""Those of the run that the current task acts for. An unexpected error may quote one."""


def configure(settings: Settings) -> None:
    redactor = Redactor(settings.credentials())
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    # The rich traceback prints local variables, and those hold keys.
    rendering: list[structlog.typing.Processor] = [
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        structlog.processors.format_exc_info,
        lambda _, __, event: _hidden(redactor, event),
        structlog.processors.JSONRenderer()
        if settings.log_format == "json"
        else structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        ),
    ]
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=rendering, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("overnight", "overnight_activities", "overnight_api", "overnight_cli"):
        logging.getLogger(package).setLevel(settings.log_level.upper())
    # Temporal logs every retry with a traceback; we log the reason once ourselves.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)


def _hidden(redactor: Redactor, event: structlog.typing.EventDict) -> structlog.typing.EventDict:
    return (SECRETS.get() or redactor).within(redactor.within(dict(event)))
