"""Runs mini-swe-agent's plain agent, with its stock prompts, in the current folder."""

import os
import sys

from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model

config = get_config_from_spec("mini")
model = get_model("openai/scripted", config["model"] | {"cost_tracking": "ignore_errors"})
settings = {name: config["agent"][name] for name in ("system_template", "instance_template")}
DefaultAgent(model, LocalEnvironment(cwd=os.curdir, **config["environment"]), **settings).run(sys.argv[1])
