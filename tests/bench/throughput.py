"""Times real work inside a workspace and outside, in turns."""

import os
import sys
from pathlib import Path

from large_tree import make_tree
from timing import Samples, command, cordon, in_turns, print_table, ratios_at_most

WORKS = {
    "compile": ("{} gcc -O2 -c -o /dev/null program.c", 9),
    "git status": ("{} git status", 31),
    "1 GiB pipe": ("{} sh -c 'head -c 1G /dev/zero | cat >/dev/null'", 21),
    "1 GiB pipe to the caller": ("sh -c '{} head -c 1G /dev/zero | cat'", 21),
}


def main() -> int:
    project = Path.home() / "work"
    make_tree(project)
    os.chdir(project)
    function = "int f%d(int *a, int n) { int s = 0; while (n--) s += a[n] * n %% 7; return s; }\n"
    Path("program.c").write_text("".join(function % number for number in range(500)))
    command(
        "sh -c 'git init; git add .; git -c user.name=a -c user.email=a@a.test commit -m all'"
    )()
    cordon("sandbox", "bench")
    samples: Samples = {}
    for name, (line, rounds) in WORKS.items():
        places = {name: "cordon exec --raw bench --", f"{name}, outside": ""}
        samples |= in_turns({key: command(line.format(way)) for key, way in places.items()}, rounds)
    cordon("rm", "--yes", "bench")
    return not ratios_at_most(
        print_table(samples), *((name, f"{name}, outside", 1 / 0.95) for name in WORKS)
    )


if __name__ == "__main__":
    sys.exit(main())
