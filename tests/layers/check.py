"""check.py BUILD: fails on a call or an include up a layer, on a cycle of calls between files, and
on a library that `cordon` or root's programs lacked. It reads the objects in a build folder."""

import graphlib
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

COMMON = ["common/confine"]
HELPERS = """gate git gitshim guard guest held inside opensandbox review sshd standby store tool
trust""".split()
# These define the C library's own names.
SHIMS = ["helpers/gitshim/calls.c", "helpers/sshd/dropbear-shim.c", "helpers/sshd/gesftp-shim.c"]
ROOTS_SMALL_PROGRAMS = ["account", "enter", "launcher", "log", "measure"]

# What each folder may use, and with that all that those may use.
BELOW: dict[str, list[str]] = {
    "common/base": [],
    "common/spec": ["common/base"],
    "common/plan": ["common/spec"],
    "common/carry": ["common/plan"],
    "common/wire": ["common/base"],
    "common/confine": ["common/plan", "common/wire"],
    "daemon/engine/core": COMMON,
    "daemon/engine/life": ["daemon/engine/core"],
    "daemon/engine/store": ["daemon/engine/life"],
    "daemon/engine/api": ["daemon/engine/store"],
    "daemon/system": ["daemon/engine/api"],
    "daemon/user": ["daemon/engine/api"],
    **{f"daemon/system/{name}": COMMON for name in ROOTS_SMALL_PROGRAMS},
    "daemon/keeper/init": [],
    "daemon/keeper/native": COMMON,
    "daemon/keeper": ["daemon/keeper/native"],
    "daemon/keeper/drivers": ["daemon/keeper"],
    **{f"helpers/{name}": COMMON for name in HELPERS},
    "helpers/carry": [*COMMON, "common/carry"],
    "helpers/scanner/state": [*COMMON, "common/carry"],
    "helpers/scanner/history": ["helpers/scanner/state"],
    "helpers/scanner/held": ["helpers/scanner/history"],
    "helpers/scanner": ["helpers/scanner/held"],
    "client/ui": COMMON,
    "client/connect": ["client/ui"],
    "client/terminal": ["client/ui"],
    "client/project": ["client/ui", "common/carry"],
    "client/devcontainer": ["client/project"],
    "client/create": ["client/connect", "client/terminal", "client/devcontainer"],
    "client/mcp": ["client/create"],
    "client/convert": ["client/create"],
    "client/verbs": ["client/convert", "client/mcp"],
    **{f"client{name}": ["client/verbs"] for name in ("", "/browser", "/cp", "/ssh")},
}

# Each is more code that runs as root, or time that every command pays. Add one only with a reason.
LIBRARIES = {
    "cordon": {"libc"},  # common/base/late-libraries.c has its others.
    "cordond": {"libc", "libglib-2.0", "libsystemd", "libyaml-0"},
    "cordon-keeper": {
        "libc",
        "libcap",
        "libglib-2.0",
        "libmnl",
        "libseccomp",
        "libsystemd",
    },
}
OF_THE_COMPILER = re.compile(r"ld-linux.*|libasan|libubsan|libgcc_s")


@dataclass
class Source:
    path: str
    defines: set[str]
    needs: set[str]


def folder_of(path: str) -> str:
    return os.path.dirname(path)


def may_use(folder: str) -> list[str]:
    """The folder itself first, and then each one below it."""
    return list(dict.fromkeys([folder] + [each for low in BELOW[folder] for each in may_use(low)]))


def find_calls(sources: list[Source]) -> dict[str, dict[str, str]]:
    """For each file, the files that it uses, each with one of the symbols. Programs may define the
    same name, so the nearest definition counts."""
    definers: dict[str, list[str]] = {}
    for source in sources:
        for symbol in source.defines:
            if symbol != "main" and source.path not in SHIMS:
                definers.setdefault(symbol, []).append(source.path)
    calls: dict[str, dict[str, str]] = {}
    for source in sources:
        order = may_use(folder_of(source.path))

        def distance(path: str) -> int:
            return order.index(folder_of(path)) if folder_of(path) in order else len(order)

        symbols = sorted(source.needs & definers.keys())
        calls[source.path] = {min(definers[symbol], key=distance): symbol for symbol in symbols}
    return calls


def find_upward(uses: dict[str, dict[str, str]]) -> list[str]:
    return [
        f"{path} uses {what} of {used}, which is not below it"
        for path, all_used in sorted(uses.items())
        for used, what in all_used.items()
        if folder_of(used) not in may_use(folder_of(path))
    ]


def find_cycles(calls: dict[str, dict[str, str]]) -> list[str]:
    left = {path: set(used) for path, used in calls.items()}
    found: list[str] = []
    while True:
        try:
            graphlib.TopologicalSorter(left).prepare()
            return found
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
        steps = [f"{used} ({calls[path][used]})" for path, used in zip(cycle, cycle[1:])]
        found.append("a cycle: " + " -> ".join([cycle[0], *steps]))
        left[cycle[0]].remove(cycle[1])


def find_new_libraries(program: str, needed: list[str]) -> list[str]:
    names = {name.partition(".so")[0] for name in needed}
    return [
        f"{program} now loads {name}: see LIBRARIES in tests/layers/check.py"
        for name in sorted(names - LIBRARIES[program])
        if not OF_THE_COMPILER.fullmatch(name)
    ]


def read_object(path: str, built: Path) -> Source:
    listing = subprocess.check_output(["nm", "--portability", "--extern-only", built], text=True)
    symbols = [line.split()[:2] for line in listing.splitlines()]
    needs = {name for name, kind in symbols if kind == "U"}
    return Source(path, {name for name, _ in symbols} - needs, needs)


def check(build: Path) -> list[str]:
    top = Path(
        json.loads((build / "meson-info/meson-info.json").read_text())["directories"]["source"]
    )
    parts = ("client", "common", "daemon", "helpers")
    paths = sorted(
        str(path.relative_to(top)) for part in parts for path in (top / part).rglob("*.[ch]")
    )
    if strays := sorted({folder_of(path) for path in paths} - BELOW.keys()):
        return [f"{folder} has no place among the layers" for folder in strays]
    objects = {
        os.path.relpath(build / entry["file"], top): build / entry["output"]
        for entry in json.loads((build / "compile_commands.json").read_text())
        if not entry["output"].startswith("tests/")
    }
    built = [path for path in paths if path in objects and objects[path].exists()]
    faults = [f"{path} is not built" for path in paths if path.endswith(".c") and path not in built]
    calls = find_calls([read_object(path, objects[path]) for path in built])
    includes = {
        path: dict.fromkeys(re.findall(r'#include "(.+)"', (top / path).read_text()), "the header")
        for path in paths
    }
    for program in LIBRARIES:
        places = [*build.glob(f"daemon/*/{program}"), build / "client" / program]
        for executable in filter(Path.is_file, places):
            headers = subprocess.check_output(
                ["objdump", "--private-headers", executable], text=True
            )
            faults += find_new_libraries(program, re.findall(r"NEEDED +(\S+)", headers))
            break
        else:
            faults.append(f"{program} is not built")
    return find_upward(calls) + find_upward(includes) + find_cycles(calls) + faults


if __name__ == "__main__":
    sys.exit("\n".join(check(Path(sys.argv[1]).resolve())) or 0)
