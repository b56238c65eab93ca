"""What the benchmarks share: timing in turns, and reporting against targets."""

import os
import statistics
import sys
import time
from collections.abc import Callable

Work = Callable[[], object]
Samples = dict[str, list[float]]

BWRAP = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev"
NULL = os.open(os.devnull, os.O_RDWR)


def command(line: str) -> Work:
    argv = line.split()
    quiet = [(os.POSIX_SPAWN_DUP2, NULL, fd) for fd in range(3)]

    def run() -> None:
        _, status = os.waitpid(os.posix_spawnp(argv[0], argv, os.environ, file_actions=quiet), 0)
        if status != 0:
            sys.exit(f"{line} failed")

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
    for number in range(warm_up + rounds):
        # Rotated, so that none always pays for the clean-up of the same neighbour.
        shift = number % len(names)
        order = names[shift:] + names[:shift]
        for name in order[:: 1 if number // len(names) % 2 else -1]:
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
