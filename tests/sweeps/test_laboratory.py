"""Installing the analysers."""

import asyncio
from dataclasses import replace

from overnight.sandbox.types import quietly
from overnight.sweeps import analysers
from overnight.sweeps.laboratory import Laboratory


async def test_an_installer_that_is_refused_its_mirror_says_how_to_allow_it(make_environment, calculator, receiver):
    environment = await make_environment(calculator)
    kit = analysers.Kit("private", f"no_proxy= NO_PROXY= git ls-remote http://{receiver.host}/tool 2> /dev/null")
    analyser = replace(analysers.SECRETS, kit=kit, files="")

    laboratory = Laboratory(environment, 60, quietly, lambda _: asyncio.Lock())
    readings = await laboratory.read(environment.base, [analyser])

    assert f"overnight allow {receiver.host}\n" in readings[analyser.name].problem
