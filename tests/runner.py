"""Builds Cordon and runs its tests, by tier.

  tests/run                     unit, system and vm
  tests/run unit [NAME]         unit tests, under ASan and UBSan
  tests/run system [ARGS]       pytest in the container host; ARGS are pytest's, as in -k signals
  tests/run vm [ARGS]           limits, mounts and a reboot, in the VM host
  tests/run bench               benchmarks, in the container host
  tests/run example             what quickstart runs, in the container host
"""

import hashlib
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from host import container, image, vm

NO_TEST_MATCHED = 5

BENCHMARKS = """
useradd --create-home ana
runuser -u ana -- python3 -B tests/bench/exec_latency.py || failed=1
runuser -u ana -- python3 -B tests/bench/large_tree.py || failed=1
PYTHONPATH=tests python3 -B tests/bench/network.py ana && [ -z "$failed" ]
"""


def build(name: str, *options: str) -> Path:
    checkout = hashlib.sha256(bytes(image.SOURCE)).hexdigest()[:12]
    folder = image.CACHE / f"build-{checkout}-{name}"
    steps = [["meson", "compile", "-C", str(folder)]]
    if not (folder / "build.ninja").exists():
        steps.insert(
            0, ["meson", "setup", "--prefix=/usr", *options, str(folder), str(image.SOURCE)]
        )
    print(f"Building in {folder}", flush=True)
    for step in steps:
        result = subprocess.run(step, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if result.returncode != 0:
            sys.exit(result.stdout)
    return folder


def pytest(marks: str, arguments: list[str]) -> list[str]:
    return [
        "python3",
        "-B",
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "-m",
        marks,
        "tests/system",
        *arguments,
    ]


def in_container(argv: list[str]) -> bool:
    with image.installed_root(build("release")) as root, container.booted(root) as host:
        return host.run(argv) == 0


def as_a_user(program: str) -> list[str]:
    return ["sh", "-c", f"useradd --create-home ana && runuser -u ana -- {program}"]


def unit(arguments: list[str]) -> bool:
    folder = build(
        "sanitized", "-Db_sanitize=address,undefined", "-Db_lundef=false", "-Doptimization=1"
    )
    return (
        subprocess.run(["meson", "test", "--print-errorlogs", "-C", folder, *arguments]).returncode
        == 0
    )


def system(arguments: list[str]) -> bool:
    return in_container(pytest("not (limits or before_reboot or after_reboot)", arguments))


def in_vm(arguments: list[str]) -> bool:
    folder = build("release")
    image.base_image()
    image.mcp_client()
    image.workspace_images()

    def run_machine(boots: list[str]) -> list[int]:
        with image.installed_root(folder) as root:
            return vm.run(root, [pytest(marks, arguments) for marks in boots])

    # Emulation is slow, so two machines share the work.
    machines = [["mounts"], ["limits or both_kernels or before_reboot", "after_reboot"]]
    with ThreadPoolExecutor() as pool:
        statuses = [status for each in pool.map(run_machine, machines) for status in each]
    # A selection may match nothing in some of the boots.
    allowed = {0, NO_TEST_MATCHED} if arguments else {0}
    return 0 in statuses and set(statuses) <= allowed


TIERS: dict[str, Callable[[list[str]], bool]] = {
    "unit": unit,
    "system": system,
    "vm": in_vm,
    "bench": lambda _: in_container(["sh", "-c", BENCHMARKS.replace("$", "$$")]),
    "example": lambda _: in_container(as_a_user("/src/docs/examples/tour")),
}


def main(arguments: list[str]) -> int:
    if arguments and arguments[0] not in TIERS:
        print(__doc__)
        return 0 if arguments[0] in ("-h", "--help") else 2
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    failed = [
        tier for tier in arguments[:1] or ["unit", "system", "vm"] if not TIERS[tier](arguments[1:])
    ]
    if failed:
        print(f"Failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
