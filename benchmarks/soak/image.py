"""The suite's sandbox image, with pip and the analysers' wheels in it, so that sweeps need no registry."""

import hashlib
import io
import json
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from overnight.sweeps.analysers import SECRETS
from tests.cluster.images import DEBIAN
from tests.cluster.tools import once, pack_image, run

_PIP = "[global]\nno-index = true\nfind-links = /opt/wheels\n"


def sandbox_image(cluster):
    """Returns its reference."""
    base, wanted = cluster.image(DEBIAN), [word for word in SECRETS.kit.install.split() if "==" in word]
    reference = f"localhost/soak:{hashlib.sha256(repr((base, wanted)).encode()).hexdigest()[:12]}"
    with once(cluster.state / "loaded" / reference.partition("/")[2]) as needed:
        if needed:
            with tempfile.TemporaryDirectory(dir=cluster.folder) as scratch:
                with tarfile.open(cluster.images.archive(DEBIAN, base)) as image:
                    layer = io.BytesIO(image.extractfile("layer.tar").read())
                    config = json.load(image.extractfile("config.json"))["config"]
                with tarfile.open(fileobj=layer, mode="a") as files:
                    _add_pip(files, Path(scratch), wanted)
                pack_image(archive := Path(scratch, "image.tar"), reference, layer.getvalue(), config)
                cluster.load(archive, for_docker=False)
    return reference


def _add_pip(files, scratch, wanted):
    run(sys.executable, "-m", "pip", "download", "--only-binary=:all:", "-d", scratch / "wheels", "pip", *wanted)
    with zipfile.ZipFile(next(scratch.glob("wheels/pip-*"))) as wheel:
        wheel.extractall(scratch)
    (scratch / "pip.conf").write_text(_PIP)
    for name, place in (("wheels", "opt"), ("pip", "usr/lib/python3/dist-packages"), ("pip.conf", "etc")):
        files.add(scratch / name, f"./{place}/{name}")
