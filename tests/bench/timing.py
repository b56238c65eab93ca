"""What the benchmarks share: timing in turns, and reporting against targets."""

import ctypes
import json
import os
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

Work = Callable[[], object]
Samples = dict[str, list[float]]

BWRAP = """bwrap --unshare-all --ro-bind /usr /usr --ro-bind /etc /etc --bind . /project
    --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
    --proc /proc --dev /dev --chdir /project"""
BUS = b"org.cordon.Cordon1"
FLOOR, FLOOR_SOCKET = "/usr/local/bin/floor", "/run/floor"
NULL = os.open(os.devnull, os.O_RDWR)

systemd = ctypes.CDLL("libsystemd.so.0")


def open_bus() -> ctypes.c_void_p:
    bus = ctypes.c_void_p()
    assert systemd.sd_bus_open_system(ctypes.byref(bus)) >= 0
    return bus


def cordon(*argv: str) -> bytes:
    return subprocess.run(["cordon", *argv], check=True, capture_output=True).stdout


def enter_new_project() -> None:
    os.chdir(tempfile.mkdtemp(dir=os.environ["HOME"]))


def path_of(name: str) -> str:
    return f"/org/cordon/Cordon1/workspace/{json.loads(cordon('status', '--json', name))['id']}"


def over_the_bus(name: str) -> Work:
    """Workspace.Run of true, on an open connection."""
    bus = open_bus()
    method = (BUS, path_of(name).encode(), BUS + b".Workspace", b"Run")

    def run() -> None:
        reply, code = ctypes.c_void_p(), ctypes.c_int(-1)
        systemd.sd_bus_call_method(bus, *method, None, ctypes.byref(reply), b"sa{sv}", b"true", 0)
        systemd.sd_bus_message_read(reply, b"i", ctypes.byref(code))
        systemd.sd_bus_message_unref(reply)
        assert code.value == 0

    return run


def command(line: str) -> Work:
    """The search on the PATH is not timed."""
    argv = shlex.split(line)
    program = shutil.which(argv[0]) or argv[0]
    quiet = [(os.POSIX_SPAWN_DUP2, NULL, fd) for fd in range(3)]

    def run() -> None:
        _, status = os.waitpid(os.posix_spawn(program, argv, os.environ, file_actions=quiet), 0)
        if status != 0:
            sys.exit(f"{line} failed: {subprocess.run(argv, capture_output=True).stderr!r}")

    return run


def milliseconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def in_turns(works: dict[str, Work], rounds: int, pause: float = 0) -> Samples:
    """The first twentieth of the rounds only warms up."""
    names = list(works)
    warm_up = max(rounds // 20, 1)
    samples: Samples = {name: [] for name in names}
    shuffler = random.Random(0)
    for _ in range(warm_up + rounds):
        # So that each pays as often as any other for the clean-up that a neighbour leaves.
        shuffler.shuffle(names)
        for name in names:
            samples[name].append(milliseconds(works[name]))
            if pause:
                time.sleep(pause)
    return {name: times[warm_up:] for name, times in samples.items()}


def print_table(samples: Samples) -> dict[str, float]:
    """Gives the medians."""
    print(f"\n{'median ms':>10}{'99th':>9}{'rounds':>8}")
    for name, times in samples.items():
        slow = statistics.quantiles(times, n=100, method="inclusive")[98]
        print(f"{statistics.median(times):10.2f}{slow:9.2f}{len(times):8}  {name}")
    return {name: statistics.median(times) for name, times in samples.items()}


def at_most(what: str, value: float, target: float) -> bool:
    met = value <= target
    print(f"{what}: {value:.3f}, at most {target:.3f}: {'met' if met else 'MISSED'}", flush=True)
    return met


def print_floors(median: dict[str, float], *pairs: tuple[str, str]) -> None:
    for floor, peer in pairs:
        print(f"{floor} / {peer}: {median[floor] / median[peer]:.3f}")


def ratios_at_most(median: dict[str, float], *targets: tuple[str, str, float]) -> bool:
    return all(
        [
            at_most(f"{own} / {peer}", median[own] / median[peer], most)
            for own, peer, most in targets
        ]
    )
