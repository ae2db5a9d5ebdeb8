"""Runs the OpenHands SDK's default tools and prompt, without browser, condenser or display, in the current folder."""

import os
import sys
from pathlib import Path

from openhands.sdk import LLM, Agent, Conversation
from openhands.tools.preset.default import get_default_tools

llm = LLM(model="openai/scripted", base_url=os.environ["OPENAI_BASE_URL"], api_key=os.environ["OPENAI_API_KEY"])
agent = Agent(llm=llm, tools=get_default_tools(enable_browser=False))
conversation = Conversation(agent, workspace=str(Path.cwd()), visualizer=None, max_iteration_per_run=100_000)
conversation.send_message(sys.argv[1])
conversation.run()
conversation.close()
