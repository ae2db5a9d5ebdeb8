"""Installing the analysers."""

import asyncio
from dataclasses import replace

from overnight.sandbox.types import quietly
from overnight.sweeps import analysers
from overnight.sweeps.laboratory import Laboratory

PIP_WITHOUT_THE_AUTHORITY = """\
WARNING: Retrying (Retry(total=0, connect=None, read=None, redirect=None, status=None)) after connection broken by \
'SSLError(SSLCertVerificationError(1, '[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: unable to get \
local issuer certificate (_ssl.c:1006)'))': /simple/vulture/
ERROR: Could not find a version that satisfies the requirement vulture==2.16 (from versions: none)
ERROR: No matching distribution found for vulture==2.16
"""


async def test_an_installer_that_is_refused_its_mirror_says_how_to_allow_it(make_environment, calculator, receiver):
    environment = await make_environment(calculator)
    kit = analysers.Kit("private", f"no_proxy= NO_PROXY= git ls-remote http://{receiver.host}/tool 2> /dev/null")
    analyser = replace(analysers.SECRETS, kit=kit, files="")

    laboratory = Laboratory(environment, 60, quietly, lambda _: asyncio.Lock())
    readings = await laboratory.read(environment.base, [analyser])

    assert f"overnight allow {receiver.host}\n" in readings[analyser.name].problem


async def test_an_installer_that_distrusts_its_mirror_says_so(make_environment, calculator):
    environment = await make_environment(calculator)
    kit = analysers.Kit("distrusted", f"cat >&2 <<'END'\n{PIP_WITHOUT_THE_AUTHORITY}END\nfalse")
    analyser = replace(analysers.SECRETS, kit=kit, files="")

    laboratory = Laboratory(environment, 60, quietly, lambda _: asyncio.Lock())
    readings = await laboratory.read(environment.base, [analyser])

    cause = readings[analyser.name].problem.partition("\n")[0]
    assert "No matching distribution found for vulture==2.16" in cause
    assert "CERTIFICATE_VERIFY_FAILED" in cause
