from overnight.sandbox import mirrors
from tests.sandbox.test_bubblewrap import write

FILES = {
    ".config/pip/pip.conf": "\ufeff[global]\r\nindex_url = https://me:dummy@pip.test/simple\r\n"
    "extra-index-url =\r\n  http://extra.test:8080/?key=dummy\r\n",
    ".config/uv/uv.toml": '[[index]]\nurl = "https://dummy@uv.test/simple"\ndefault = true',
    ".config/go/env": "GOPROXY=https://me:dummy@go.test,direct",
    ".npmrc": "@team:registry=https://npm.test/\n//npm.test/:_authToken=dummy",
    ".cargo/config.toml": '[registries.own]\nindex = "sparse+https://cargo.test/"\ntoken = "dummy"',
    ".m2/settings.xml": '<settings xmlns="urn:x"><servers><server><password>dummy</password></server></servers>'
    "<mirrors><mirror><mirrorOf>*</mirrorOf><url>https://maven.test/m2</url></mirror></mirrors></settings>",
    ".condarc": "channels:\n  - https://conda.test/t/dummy/main\nproxy_servers:\n  http: http://proxy.test:3128",
}


def test_every_tools_mirror_is_found_and_no_credential_is(tmp_path):
    write(tmp_path, FILES)
    found = mirrors.configured({"HOME": str(tmp_path)})
    tools = ("pip", "uv", "go", "npm", "cargo", "maven", "conda")
    ours = {endpoint for endpoint in found.endpoints() if endpoint[0].endswith(".test")}
    assert ours == {("extra.test", 8080), *((f"{tool}.test", 443) for tool in tools)}
    assert "dummy" not in repr(found)


def test_broken_settings_are_passed_over(tmp_path):
    clean = mirrors.configured({"HOME": str(tmp_path)})
    write(tmp_path, dict.fromkeys(FILES, "<[broken"))
    assert mirrors.configured({"HOME": str(tmp_path)}) == clean


async def test_the_tools_are_asked_for_their_defaults(tmp_path):
    pip_help = "--index-url <url>  Base URL (default\n https://pip.test/simple). See https://docs.test"
    write(tmp_path, {"python3": f"#!/bin/sh\necho '{pip_help}'", "npm": "#!/bin/sh\necho http://npm.test:4873/"})
    found = await mirrors.endpoints({"HOME": str(tmp_path), "PATH": str(tmp_path)})
    assert {endpoint for endpoint in found if endpoint[0].endswith(".test")} == {("pip.test", 443), ("npm.test", 4873)}
