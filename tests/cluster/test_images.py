"""The images. Each sandbox image is built on the one before, so the last has all that they have."""

import io
import json
import re
import tarfile

import pytest
from PIL import Image

from tests.fakes.model import call, turn
from tests.fixtures.browser import dashboard_files
from tests.fixtures.calculator import FINISH
from tests.fixtures.sandbox import ON_THE_CLUSTER

pytestmark = list(ON_THE_CLUSTER)

SERVER = "require('http').createServer((_, reply) => reply.end(require('fs').readFileSync('page.html'))).listen(3000)"
CONFIG = """
image = "{image}"
setup = ["python -m pip --version", "echo '#include <Python.h>' | gcc -fsyntax-only -xc $(python3-config --includes) -"]
setup_inputs = []
checks = ["curl -s localhost:3000 | grep teal"]

[services.web]
command = "node server.js"
ready = "curl -s localhost:3000"
"""


def test_the_platform_image_has_the_dashboard_and_nothing_that_built_it(cluster):
    reference = cluster.image("overnight")
    with tarfile.open(cluster.images.archive("overnight", reference)) as image:
        newest = json.load(image.extractfile("manifest.json"))[0]["Layers"][-1]
        with tarfile.open(fileobj=image.extractfile(newest)) as layer:
            names = layer.getnames()
            (index,) = [name for name in names if name.endswith("site-packages/overnight_api/static/index.html")]
            needed = dashboard_files(layer.extractfile(index).read())

    assert {index.removesuffix("index.html") + name for name in needed} <= set(names)
    assert [name for name in names if re.search(r"/(node_modules|bin/node|\.npm)$", name)] == []


@pytest.mark.repeat
def test_an_agent_looks_at_a_web_app_and_its_screenshot_is_in_the_pull_request(
    cluster, docker_environ, fresh, model_server, make_repo, gitea
):
    image = cluster.image("overnight-sandbox-browser", for_docker=True)
    files = {"server.js": SERVER, "page.html": "<body bgcolor=red>", ".overnight.toml": CONFIG.format(image=image)}
    url, shot = gitea.create_repo(make_repo(files)), "/tmp/artifacts/after.png"
    look = call("bash", command=f"screenshot http://localhost:3000 {shot} 640,480", timeout=200)
    model_server.script(
        turn(call("edit", path="page.html", old="red", new="teal"), look, call("read", path=shot)), FINISH
    )
    public = {"OVERNIGHT_PUBLIC_URL": "https://overnight.example"}

    with fresh.with_env(docker_environ, model_server.environ("anthropic"), gitea.environ(), public).up() as stack:
        assert stack.json("run", "Make it teal", "--repo", url)["verification"]["verdict"] == "verified"
        link = re.search(r"!\[Screenshot\]\(https://overnight\.example([^)]+)", gitea.pulls(url)[0]["body"])[1]
        served = stack.api.get(link, headers={"Authorization": ""})

    assert model_server.requests[1].messages[-1].pictures == ((640, 480),)
    assert served.headers["content-type"] == "image/png"
    assert Image.open(io.BytesIO(served.content)).convert("RGB").getpixel((320, 200)) == (0, 128, 128)
