"""The programs that the test cluster is made of: from conda-forge and Debian, unpacked into the user's cache."""

import fcntl
import hashlib
import io
import json
import platform
import shutil
import subprocess
import tarfile
from contextlib import contextmanager

from overnight.programs import Program
from tests.fixtures.servers import CACHE, find_program

VERSION = "1.34.3"
CONDA = Program(
    "test-cluster",
    f"kubernetes-server={VERSION} kubernetes-node={VERSION} kubernetes-client={VERSION} "
    "kubernetes-helm etcd runc cni-plugins coredns buildah",
)
DEBIAN = (
    *("containerd", "docker.io", "tini", "libdevmapper1.02.1", "busybox-static", "mmdebstrap", "netavark"),
    *("iptables", "libip4tc2", "libip6tc2", "libxtables12"),
)
TOOLS = CACHE / f"test-cluster-{hashlib.sha256(repr((CONDA, DEBIAN)).encode()).hexdigest()[:8]}"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine())


def run(*command, check=True, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert not (check and done.returncode), f"{command}\n{done.stdout[-5000:]}\n{done.stderr[-5000:]}"
    return done.stdout


@contextmanager
def once(marker):
    """Yields whether the work is still to be done. Other processes wait for it meanwhile."""
    marker.parent.mkdir(parents=True, exist_ok=True)
    with marker.with_name(f"{marker.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield not marker.exists()
        marker.touch()


def install():
    with once(TOOLS.with_name(f"{TOOLS.name}.done")) as needed:
        if not needed:
            return
        shutil.rmtree(TOOLS, ignore_errors=True)
        for folder in ("bin", "debs", "lists/partial"):
            (TOOLS / folder).mkdir(parents=True)
        (TOOLS / "conda").symlink_to(find_program(CONDA).parents[1])
        apt = ("apt-get", "-qq", "-o", "APT::Sandbox::User=root", "-o", f"Dir::State::Lists={TOOLS}/lists")
        # A source that has nothing to do with these packages may well fail.
        run(*apt, "update", check=False)
        run(*apt, "download", *DEBIAN, cwd=TOOLS / "debs")
        for package in (TOOLS / "debs").iterdir():
            run("dpkg", "-x", package, TOOLS / "deb")
        _link_programs()
        busybox = io.BytesIO()
        with tarfile.open(fileobj=busybox, mode="w") as layer:
            layer.add(TOOLS / "deb/bin/busybox", "bin/busybox")
        idle = ["/bin/busybox", "sh", "-c", "trap exit TERM INT; /bin/busybox sleep 2147483647 & wait"]
        pack_image(TOOLS / "pause.tar", "localhost/pause:1", busybox.getvalue(), {"Cmd": idle})


def pack_image(archive, reference, layer, config):
    """An image of one layer, as `docker save` writes it."""
    layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    described = {"architecture": ARCHITECTURE, "os": "linux", "config": config, "rootfs": layers, "history": [{}]}
    manifest = [{"Config": "config.json", "RepoTags": [reference], "Layers": ["layer.tar"]}]
    parts = {"manifest.json": json.dumps(manifest).encode(), "config.json": json.dumps(described).encode()}
    with tarfile.open(archive, "w") as image:
        for name, data in (parts | {"layer.tar": layer}).items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            image.addfile(member, io.BytesIO(data))


def _link_programs():
    patterns = [f"conda/bin/{name}" for name in ("kube*", "etcd*", "helm", "runc", "coredns", "buildah")]
    patterns += [f"deb/usr/*bin/{name}" for name in ("containerd*", "ctr", "docker", "docker-proxy", "mm*")]
    for program in (found for pattern in patterns for found in TOOLS.glob(pattern)):
        (TOOLS / "bin" / program.name).symlink_to(program)
    (TOOLS / "bin/docker-init").symlink_to(TOOLS / "deb/usr/bin/tini-static")
    triplet = f"{platform.machine()}-linux-gnu"
    libraries = f"LD_LIBRARY_PATH={TOOLS}/deb/usr/lib/{triplet}:{TOOLS}/deb/lib/{triplet}"
    # Legacy iptables, since some kernels' nftables have no nat, ct or compat expressions.
    legacy = f"XTABLES_LIBDIR={TOOLS}/deb/usr/lib/{triplet}/xtables exec {TOOLS}/deb/usr/sbin/xtables-legacy-multi"
    names = [f"{family}tables{action}" for family in ("ip", "ip6") for action in ("", "-save", "-restore")]
    wrappers = {name: f"{legacy} {name}" for name in names} | {"dockerd": f"exec {TOOLS}/deb/usr/sbin/dockerd"}
    for name, command in wrappers.items():
        (TOOLS / "bin" / name).write_text(f'#!/bin/sh\n{libraries} {command} "$@"\n')
        (TOOLS / "bin" / name).chmod(0o755)
