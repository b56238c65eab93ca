"""Upgrades from each release to this tree, while workspaces of that release are running."""

import shutil
import subprocess
from pathlib import Path

from host import container, image
from host.package import shell

RELEASES = {"0.1.0": "552a14e"}


def build_release(commit: str) -> Path:
    source = image.CACHE / f"release-{commit}"
    if not (source / "built").exists():
        shutil.rmtree(source, ignore_errors=True)
        source.mkdir(parents=True)
        script = """set -o pipefail; git -C "$1" archive "$2" | tar -x
            meson setup --prefix=/usr --buildtype=plain -Dwerror=false build
            meson compile -C build; touch built"""
        shell(script, source, image.SOURCE, commit)
    return source / "build"


def try_release(version: str, build: Path) -> bool:
    print(f"Upgrading from {version}", flush=True)
    with image.installed_root(build_release(RELEASES[version])) as root:
        install = ["meson", "install", "--quiet", "--no-rebuild", "-C", str(build)]
        subprocess.run([*install, "--destdir", root / "new"], check=True)
        with container.booted(root) as host:
            return host.run(["/src/tests/host/use-upgrade"]) == 0


def try_all(build: Path) -> bool:
    return all(try_release(version, build) for version in RELEASES)
