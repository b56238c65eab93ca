"""Measures, as its user, what review adds to a start, and how apply grows with the changes."""

import subprocess
import sys
from pathlib import Path

from large_tree import FILES, FOLDERS, make_tree, medians
from timing import at_most, command, cordon, milliseconds


def make_repository(project: Path) -> None:
    script = "git init -q; git add .; git -c user.name=a -c user.email=a@a.test -c gc.auto=0"
    subprocess.run(f"{script} commit -qm first --allow-empty", shell=True, cwd=project, check=True)


def added_to_a_start(project: Path) -> tuple[float, float]:
    """In milliseconds, and what a find that reads each file's size takes."""
    names = ("workspace-write", "review")
    for name in names:
        cordon("create", name, "--project", str(project), "--filesystem", name)
    steps = [f"cordon {verb} {name}" for name in names for verb in ("stop", "start")]
    _, plain, _, review, find = medians(7, *steps, f"find {project} -size +1G")
    for name in names:
        cordon("rm", "--yes", name)
    print(f"{project.name}: a start takes {plain:.0f} ms, and {review:.0f} ms in review")
    return review - plain, find


def apply(count: int) -> float:
    """In milliseconds, for that many new files, a hundred to a folder."""
    project = Path.home() / f"apply{count}"
    project.mkdir()
    make_repository(project)
    cordon("create", "apply", "--project", str(project), "--filesystem", "review")
    script = f"""for d in {{1..{count // 100}}}; do
        mkdir $d; for f in {{1..100}}; do echo $d $f >$d/$f; done; done"""
    cordon("exec", "--raw", "apply", "--", "bash", "-c", script)
    cordon("stop", "apply")
    subprocess.run(["sync"], check=True)
    time = milliseconds(command("cordon apply apply"))
    cordon("rm", "--yes", "apply")
    print(f"applying {count} files: {time:.0f} ms")
    return time


def main() -> int:
    few, many = apply(3000), apply(30000)
    small, large = Path.home() / "nothing", Path.home() / f"{FOLDERS * FILES}-files"
    small.mkdir()
    make_repository(small)
    added_to_a_start(small)
    make_tree(large)
    make_repository(large)
    added, find = added_to_a_start(large)
    results = [
        at_most("applying 30,000 files / 3,000", many / few, 11),
        at_most(f"added to a start by review / a find -size of {find:.0f} ms", added / find, 2),
    ]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
