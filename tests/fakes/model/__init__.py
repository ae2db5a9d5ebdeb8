"""A scripted model server that speaks the three wire protocols and refuses what their providers refuse."""

from tests.fakes.model.received import Received
from tests.fakes.model.script import call, failure, raw, stall, turn
from tests.fakes.model.server import KEY, MODELS, PROTOCOLS, ModelServer

__all__ = ["KEY", "MODELS", "PROTOCOLS", "ModelServer", "Received", "call", "failure", "raw", "stall", "turn"]
