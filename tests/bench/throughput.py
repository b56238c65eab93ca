"""throughput.py pipes|caches|git [FLAG...]: real work inside a workspace and outside, in turns."""

import base64
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

from large_tree import make_tree
from timing import (
    FLOOR,
    at_most,
    command,
    cordon,
    enter_new_project,
    in_turns,
    print_floors,
    print_table,
    ratios_at_most,
)

EXEC = "cordon exec --raw bench --"
PACKAGES, FILES_PER_PACKAGE = 150, 20
SOURCES = 200
MAKEFILE = """program: $(patsubst %.c,%.o,$(wildcard *.c)); @gcc -shared -o $@ $^
%.o: %.c; @ccache gcc -O2 -fPIC -c $<
"""


def compare(name: str, line: str, ways: dict[str, str], rounds: int) -> dict[str, float]:
    """Runs the line outside and behind each way in, and gives each way's ratio to outside."""
    works = {way: command(f"{prefix} {line}") for way, prefix in (ways | {"outside": ""}).items()}
    median = print_table(
        {f"{name}, {way}": times for way, times in in_turns(works, rounds).items()}
    )
    return {way: median[f"{name}, {way}"] / median[f"{name}, outside"] for way in ways}


def pipes(flags: list[str]) -> bool:
    """Left to itself, the scheduler has a pipe's two ends share a CPU in some runs and not in
    others, which changes the time by half. So each end has a CPU of its own."""
    cordon("sandbox", "bench", *flags)
    first, second = sorted(os.sched_getaffinity(0))[:2]
    source, sink = f"taskset -c {first} head -c 1G /dev/zero", f"taskset -c {second} cat >/dev/null"
    lines = {
        "1 GiB outside": f"sh -c '{source} | {sink}'",
        "1 GiB inside": f"{EXEC} sh -c '{source} | {sink}'",
        "1 GiB to the caller": f"sh -c '{EXEC} {source} | {sink}'",
        "floor inside": f"{FLOOR} filter sh -c '{source} | {sink}'",
        "floor to the caller": f"sh -c '{FLOOR} filter {source} | {FLOOR} relay | {sink}'",
    }
    median = print_table(in_turns({name: command(line) for name, line in lines.items()}, 7))
    cordon("rm", "--yes", "bench")
    print_floors(median, *((name, "1 GiB outside") for name in lines if "floor" in name))
    return ratios_at_most(
        median,
        ("1 GiB inside", "1 GiB outside", 1.1),
        ("1 GiB to the caller", "1 GiB outside", 1.1),
    )


def git(flags: list[str]) -> bool:
    make_tree(Path.cwd())
    command("sh -c 'git init; git add .; git -c user.name=a -c user.email=a@a.test commit -m a'")()
    cordon("sandbox", "bench", *flags)
    ratios = compare("git status", "git status", {"exec": EXEC}, 15)
    cordon("rm", "--yes", "bench")
    return at_most("git status / outside", ratios["exec"], 1.1)


def make_npm_project() -> None:
    """Its packages are only in the host's cache."""
    wanted = {f"package{number}": "1.0.0" for number in range(PACKAGES)}
    locked: dict[str, object] = {"": {"dependencies": wanted}}
    Path("package").mkdir()
    for name, version in wanted.items():
        Path("package/package.json").write_text(json.dumps({"name": name, "version": version}))
        for number in range(FILES_PER_PACKAGE):
            Path(f"package/{number}.js").write_text(f"// {name}\n" * 200)
        command(f"tar -czf {name}.tgz package")()
        packed = Path(f"{name}.tgz").read_bytes()
        locked[f"node_modules/{name}"] = {
            "version": version,
            "resolved": f"http://mirror.test/npm/{name}/-/{name}-{version}.tgz",
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(packed).digest()).decode(),
        }
    subprocess.run("npm cache add ./*.tgz && rm -r package *.tgz", shell=True, check=True)
    Path("package.json").write_text(json.dumps({"dependencies": wanted}))
    Path("package-lock.json").write_text(json.dumps({"lockfileVersion": 3, "packages": locked}))


def make_c_project() -> None:
    """The host's ccache has seen each file."""
    Path("Makefile").write_text(MAKEFILE)
    for number in range(SOURCES):
        code = f'#include <stdio.h>\nvoid f{number}(void) {{ puts("{number}"); }}\n'
        Path(f"source{number}.c").write_text(code)
    command("make -j2")()


def caches(flags: list[str]) -> bool:
    """A run's start is timed too. Its /tmp is empty, so Node compiles npm's code anew. The floor
    is npm outside with an empty folder for that."""
    make_npm_project()
    make_c_project()
    cordon("sandbox", "bench", *flags)
    ways = {"exec": EXEC, "run": f"cordon run {' '.join(flags)} --"}
    empty_tmp = """sh -c 'TMPDIR=$(mktemp -d) exec "$@"' -"""
    ratios = {
        "npm ci": compare("npm ci", "npm ci --offline", ways | {"floor of run": empty_tmp}, 5),
        "compile": compare("compile", "make --always-make", ways, 7),
    }
    cordon("rm", "--yes", "bench")
    print(f"npm ci, floor of run / outside: {ratios['npm ci']['floor of run']:.3f}")
    return all(
        [
            at_most(f"{name}, {way} / outside", ratios[name][way], 1.1)
            for name in ratios
            for way in ways
        ]
    )


if __name__ == "__main__":
    enter_new_project()
    sys.exit(not {part.__name__: part for part in (pipes, caches, git)}[sys.argv[1]](sys.argv[2:]))
