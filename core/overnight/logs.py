"""The server's own log, on standard error. Prompts, output and keys never go here."""

import logging
import sys

import structlog


def configure(level: str) -> None:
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
    renderer = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("overnight", "overnight_activities", "overnight_api", "overnight_cli"):
        logging.getLogger(package).setLevel(level.upper())
    # Temporal logs every retry with a traceback; we log the reason once ourselves.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
