"""A package's release as a git repository. None of its code is run."""

import html
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen, urlretrieve


def repository(kept: Path, package: str, version: str, registry: str = "pypi", root: str = ".") -> Path:
    folder = kept / f"{package}-{version}"
    if not (folder / ".git").exists():
        with tempfile.TemporaryDirectory() as scratch:
            archive = _download(registry, package, version, Path(scratch))
            Path(scratch, "unpacked").mkdir()
            subprocess.run(["tar", "--no-same-owner", "-xf", archive, "-C", Path(scratch, "unpacked")], check=True)
            shutil.copytree(next(Path(scratch, "unpacked").iterdir()) / root, folder)
        commit_all(folder)
    return folder


def commit_all(folder: Path) -> None:
    git = [
        "git",
        "-C",
        folder,
        "-c",
        "user.name=Benchmark",
        "-c",
        "user.email=benchmark@example.com",
        "-c",
        "gc.auto=0",
    ]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Release"]):
        subprocess.run([*git, *words], check=True, capture_output=True)


def _download(registry: str, package: str, version: str, folder: Path) -> Path:
    if registry == "npm":
        subprocess.run(["npm", "pack", "--silent", f"{package}@{version}"], cwd=folder, check=True, capture_output=True)
        return next(folder.iterdir())
    # `pip download` would run the archive's build, which fails for old releases.
    from pip._internal.models.index import PyPI

    page = f"{PyPI.simple_url}/{package}/"
    with urlopen(page) as listing:
        link = re.search(rf'href="([^"]*-{re.escape(version)}\.tar\.gz)[#"]', listing.read().decode())
    if not link:
        raise SystemExit(f"{package} {version} has no source archive.")
    return Path(urlretrieve(urljoin(page, html.unescape(link[1])), folder / "source.tar.gz")[0])
