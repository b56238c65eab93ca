"""Measures, as its user, what a project of 280,000 files adds to a start and to a command."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

FOLDERS, FILES = 28000, 10
SECRET = "SECRET"


def run(*argv: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1000


def make_tree(top: Path) -> None:
    for number in range(FOLDERS):
        folder = top / f"package{number // 1000}/module{number // 30}/part{number}"
        folder.mkdir(parents=True)
        for name in range(FILES):
            os.mknod(folder / f"source{name}.c")


def medians(rounds: int, *steps: list[str]) -> list[float]:
    samples = [[run(*step) for step in steps] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples)]


def milliseconds_to_hide(project: Path) -> list[float]:
    """From the host's rename until a process that is watching reads nothing."""
    watch = "import sys\nfor _ in sys.stdin:\n while open('.env').read(): pass\n print(flush=True)"
    argv = ["cordon", "exec", "--raw", project.name, "--", "python3", "-c", watch]
    times = []
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as inside:
        assert inside.stdin and inside.stdout
        for _ in range(101):
            (project / "saved").write_text(SECRET)
            start = time.perf_counter()
            (project / "saved").rename(project / ".env")
            inside.stdin.write(b"\n")
            assert inside.stdout.readline() == b"\n"
            times.append((time.perf_counter() - start) * 1000)
    # The first includes Python's start.
    return times[1:]


def main() -> int:
    projects = [Path.home() / name for name in ("empty", "large")]
    make_tree(projects[1])
    for project in projects:
        project.mkdir(exist_ok=True)
        (project / ".env").write_text(SECRET)
        run("cordon", "sandbox", project.name, project)
    commands = medians(500, *(["cordon", "exec", "--raw", p.name, "--", "true"] for p in projects))
    hiding = milliseconds_to_hide(projects[1])
    steps = [["cordon", verb, p.name] for p in projects for verb in ("stop", "start")]
    _, empty, _, large, find = medians(15, *steps, ["find", str(projects[1])])
    for project in projects:
        run("cordon", "rm", "--yes", project.name)
    results = {
        f"a command as on an empty tree: {commands[1]:.2f} for {commands[0]:.2f} ms": (
            commands[1] <= 1.05 * commands[0]
        ),
        f"a start adds at most a find: {large:.0f} - {empty:.0f}, for {find:.0f} ms": (
            large - empty <= find
        ),
        f"hidden within 100 ms: median {statistics.median(hiding):.0f}, most {max(hiding):.0f}": (
            max(hiding) < 100
        ),
    }
    for text, met in results.items():
        print(f"Target, {text}: {'met' if met else 'MISSED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
