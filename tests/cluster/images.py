"""The project's images, built from its Dockerfiles. No registry is used, so their base images are made here."""

import hashlib
import os
import resource
import ssl
from pathlib import Path

from overnight.programs import Program
from scripts import dashboard
from tests.cluster.tools import TOOLS, once, pack_image, run
from tests.fixtures.servers import find_program

ROOT = Path(__file__).parents[2]
DEBIAN = "debian"
"""Also the suite's sandbox image: Debian with git and Python, and nothing of ours."""
# Each with its folder, and the images that its arguments name.
BUILDS = {
    "overnight": (ROOT, {"BASE": DEBIAN}),
    "overnight-trial": (ROOT / "helm/trial", {"BASE": DEBIAN}),
    "overnight-sandbox-base": (ROOT / "sandbox_images/base", {"BASE": DEBIAN}),
    "overnight-sandbox-python": (ROOT / "sandbox_images/python", {"BASE": "overnight-sandbox-base"}),
    "overnight-sandbox-node": (
        ROOT / "sandbox_images/node",
        {"BASE": "overnight-sandbox-python", "NODE": "node"},
    ),
    "overnight-sandbox-browser": (ROOT / "sandbox_images/browser", {"BASE": "overnight-sandbox-node"}),
}
_BASES = {base for _, bases in BUILDS.values() for base in bases.values()}
# These hold none of our code, so like a builder's layers they are kept until their recipes change.
_KEPT = ("overnight-trial", "overnight-sandbox-browser")
# The built dashboard is in api/, and stands for web/.
_SOURCES = (
    *("Dockerfile", ".dockerignore", "pyproject.toml", "constraints.txt", "scripts/dashboard.py"),
    *("scripts/hatch_build.py", "core", "activities", "workflows", "api", "cli"),
)
_TAG_LENGTH = 12
_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
# As in the official image. Otherwise each `apt-get update` fetches translations, and leaves 80 MB in its layer.
_APT = (
    'Acquire::Languages "none"; Dir::Cache::srcpkgcache ""; '
    'DPkg::Post-Invoke {"rm -f /var/cache/apt/archives/*.deb /var/cache/apt/*.bin";};'
)


class Images:
    def __init__(self, folder):
        self._folder = folder

    def build(self, name):
        """Returns its reference, whose tag changes with its sources."""
        folder, bases = BUILDS.get(name, (None, {}))
        if folder == ROOT:
            # The image takes a build that is up to date, and other tests need this one anyway.
            dashboard.build()
        reference = _reference(name)
        marker = self._path(reference).with_suffix(".built")
        with once(marker) as needed:
            if needed and folder:
                arguments = {argument: self.build(base) for argument, base in bases.items()}
                limits = (("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC))
                # Putting an image into the storage and getting it out again costs as much as most builds.
                target = reference if name in _BASES else self._new_archive(reference)
                self._buildah(
                    *("build", "--pull=never", "--network=host", "--format=docker", "--tag", target),
                    # buildah's own limits are above the hard ones, which a container cannot raise.
                    *("--ulimit={0}={1}:{1}".format(kind, resource.getrlimit(limit)[1]) for kind, limit in limits),
                    *(f"--build-arg={argument}={base}" for argument, base in arguments.items()),
                    folder,
                )
            elif needed:
                getattr(self, f"_make_{name}")(reference)
        return reference

    def archive(self, name, reference):
        """The image as `docker save` writes it."""
        with once(self._path(reference).with_suffix(".saved")) as needed:
            if needed and name in _BASES and name in BUILDS:
                self._buildah("push", "--quiet", reference, self._new_archive(reference))
        return self._path(reference)

    def _path(self, reference):
        name, tag = reference.partition("/")[2].split(":")
        return (TOOLS if name in _KEPT else self._folder) / f"{name}-{tag}.tar"

    def _new_archive(self, reference):
        path = self._path(reference)
        path.unlink(missing_ok=True)
        for outdated in path.parent.glob(f"{path.stem.rpartition('-')[0]}-{'?' * _TAG_LENGTH}.*"):
            if outdated.name.partition(".")[0] != path.stem:
                outdated.unlink()
        return f"docker-archive:{path}:{reference}"

    def _make_debian(self, reference):
        """As a company's own base image would, it trusts the authorities that this machine does."""
        authorities = ssl.get_default_verify_paths().cafile or _BUNDLE
        options = (
            *("--quiet", "--mode=root", "--format=tar", "--variant=apt"),
            "--include=ca-certificates,git,python3,python3-venv",
            *(f"--dpkgopt=path-exclude=/usr/share/{part}/*" for part in ("doc", "man", "locale")),
            "--dpkgopt=force-unsafe-io",
            f"--customize-hook=upload {authorities} /usr/local/share/ca-certificates/host.crt",
            f"--customize-hook=upload {authorities} {_BUNDLE}",
            f"--customize-hook=echo '{_APT}' > \"$1/etc/apt/apt.conf.d/lean\"",
            "bookworm",
        )
        # It holds nothing of ours, so it is kept as a pulled image would be.
        key = hashlib.sha256(repr(options).encode() + Path(authorities).read_bytes()).hexdigest()[:12]
        layer = TOOLS / f"debian-{key}.tar"
        with once(layer.with_suffix(".done")) as needed:
            if needed:
                run("unshare", "--mount", "mmdebstrap", *options, layer, env=self._environ)
        variables = [
            "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            f"SSL_CERT_FILE={_BUNDLE}",
            f"PIP_CERT={_BUNDLE}",
        ]
        # The Node.js that stands in for the official image's would look for this file where it was first installed.
        variables.append("OPENSSL_CONF=/dev/null")
        self._adopt(reference, layer, {"Env": variables, "Cmd": ["/bin/bash"]})

    def _make_node(self, reference):
        """Like the official image, it has Node.js in /usr/local."""
        prefix = find_program(Program("test-image-node", "nodejs")).parents[1]
        layer = self._folder / "node.tar"
        run("tar", "-C", prefix, "-cf", layer, "--transform=flags=rh;s,^,usr/local/,", "bin", "lib", "include", "share")
        self._adopt(reference, layer, {})
        layer.unlink()

    def _adopt(self, reference, layer, config):
        pack_image(archive := self._path(reference), reference, layer.read_bytes(), config)
        self._buildah("pull", "--quiet", f"docker-archive:{archive}")

    def _buildah(self, command, *words):
        policy, configuration = self._folder / "policy.json", self._folder / "containers.conf"
        with once(self._folder / "configured") as needed:
            if needed:
                policy.write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
                helpers, networks = f"{TOOLS}/deb/usr/lib/podman", f"{self._folder}/networks"
                configuration.write_text(
                    f'engine.helper_binaries_dir = ["{helpers}"]\nnetwork.network_config_dir = "{networks}"'
                )
        storage = ("--root", self._folder / "storage", "--runroot", self._folder / "run", "--storage-driver=overlay")
        # Its mounts end with its own namespace, however it ends.
        words = ("unshare", "--mount", "buildah", *storage, command, f"--signature-policy={policy}", *words)
        run(*words, env=self._environ | {"CONTAINERS_CONF": str(configuration), "BUILDAH_ISOLATION": "chroot"})

    @property
    def _environ(self):
        return os.environ | {"PATH": f"{TOOLS}/bin:{os.environ['PATH']}", "TMPDIR": str(self._folder), "GOGC": "400"}


def _reference(name):
    folder, bases = BUILDS.get(name, (None, {}))
    tops = [ROOT / name for name in _SOURCES] if folder == ROOT else [folder] if folder else [Path(__file__)]
    files = sorted(path for top in tops for path in (top, *top.rglob("*")) if path.is_file() and path.suffix != ".pyc")
    arguments = {argument: _reference(base) for argument, base in bases.items()}
    digest = hashlib.sha256(repr(arguments).encode() + b"".join(map(Path.read_bytes, files)))
    return f"localhost/{name}:{digest.hexdigest()[:_TAG_LENGTH]}"
