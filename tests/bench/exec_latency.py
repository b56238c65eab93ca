"""Times one short command in Cordon and in bubblewrap, interleaved, as an ordinary user."""

import os
import statistics
import subprocess
import sys
import time

ROUNDS = 1000
WARM_UP = 50

CORDON = "cordon exec --raw bench -- true"
BWRAP = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true"
COMMANDS = ["true", CORDON, "cordon exec bench -- true", BWRAP]


def milliseconds(command: str, null: int) -> float:
    argv = command.split()
    quiet = [(os.POSIX_SPAWN_DUP2, null, fd) for fd in range(3)]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(argv[0], argv, os.environ, file_actions=quiet), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{command} failed")
    return elapsed * 1000


def main() -> int:
    subprocess.run(["cordon", "create", "bench"], check=True, capture_output=True)
    null = os.open(os.devnull, os.O_RDWR)
    samples: dict[str, list[float]] = {command: [] for command in COMMANDS}
    for round_number in range(WARM_UP + ROUNDS):
        # Rotated, so that none always pays for the clean-up of the same neighbour.
        shift = round_number % len(COMMANDS)
        order = COMMANDS[shift:] + COMMANDS[:shift]
        for command in order[:: 1 if round_number // len(COMMANDS) % 2 else -1]:
            samples[command].append(milliseconds(command, null))
    subprocess.run(["cordon", "rm", "--yes", "bench"], check=True)

    medians = {command: statistics.median(times[WARM_UP:]) for command, times in samples.items()}
    print(f"{'median ms':>10}{'99th':>8}{'ratio':>7}  command ({ROUNDS} rounds)")
    for command, times in samples.items():
        slow = statistics.quantiles(times[WARM_UP:], n=100)[98]
        ratio = medians[command] / medians[BWRAP]
        print(f"{medians[command]:10.2f}{slow:8.2f}{ratio:7.2f}  {command}")
    met = medians[CORDON] < medians[BWRAP]
    print(f"Target, exec --raw faster than bwrap: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
