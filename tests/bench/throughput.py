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


def compare(name: str, way_in: str, line: str, rounds: int) -> bool:
    works = {name: command(f"{way_in} {line}"), f"{name}, outside": command(line)}
    return ratios_at_most(print_table(in_turns(works, rounds)), (name, f"{name}, outside", 1.1))


def pipes(flags: list[str]) -> bool:
    """Left to itself, the scheduler has a pipe's two ends share a CPU in some runs and not in
    others, which doubles the time. So each end has a CPU of its own."""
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
    median = print_table(in_turns({name: command(line) for name, line in lines.items()}, 9))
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
    met = compare("git status", EXEC, "git status", 15)
    cordon("rm", "--yes", "bench")
    return met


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
    """Inside, each has a `cordon run` of its own, which is timed too."""
    make_npm_project()
    make_c_project()
    run = f"cordon run {' '.join(flags)} --"
    npm_is_met = compare("npm ci", run, "npm ci --offline", 9)
    return compare("compile", run, "make --always-make", 11) and npm_is_met


if __name__ == "__main__":
    enter_new_project()
    sys.exit(not {part.__name__: part for part in (pipes, caches, git)}[sys.argv[1]](sys.argv[2:]))
