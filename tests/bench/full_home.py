"""What a home with every toolchain, its settings and its caches adds to a start. Run as root."""

import itertools
import json
import os
import pwd
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

from timing import Samples, Work, at_most, in_turns, milliseconds, print_table

Homes = dict[str, dict[str, str]]

CACHES = """.npm/_cacache .local/share/pnpm/store .cache/pnpm .cache/yarn .yarn/berry .cache/pip
    .cache/uv .cache/pypoetry miniforge3/pkgs .cargo/registry go/pkg/mod .m2/repository
    .gradle/caches/modules-2 .cache/ccache""".split()
FILES_PER_FOLDER = 100
ROUNDS = 100
PAUSE = 0.2
ADDED_MS_MAX = 10


def account_of(env: dict[str, str]) -> pwd.struct_passwd:
    return pwd.getpwuid(os.stat(env["HOME"]).st_uid)


def fill_caches(env: dict[str, str], folders: int) -> None:
    script = f"""for cache; do for n in $(seq {folders}); do
        mkdir -p $cache/$n; (cd $cache/$n; touch {{1..{FILES_PER_FOLDER}}})
    done; done"""
    run_as(env, env["HOME"], "bash", "-ec", script, "fill", *CACHES)


def run_as(env: dict[str, str], folder: str, *argv: str) -> None:
    account = account_of(env)
    ids = account.pw_uid, account.pw_gid
    result = subprocess.run(
        argv, cwd=folder, env=env, user=ids[0], group=ids[1], extra_groups=[], capture_output=True
    )
    if result.returncode != 0:
        sys.exit(f"{argv} failed: {result.stderr.decode()}")


def new_project(env: dict[str, str]) -> str:
    folder = tempfile.mkdtemp(dir=env["HOME"])
    os.chown(folder, account_of(env).pw_uid, account_of(env).pw_gid)
    return folder


def repeated_run(env: dict[str, str]) -> Work:
    project = new_project(env)
    return lambda: run_as(env, project, "cordon", "run", "--", "true")


def run_in_new_project(env: dict[str, str]) -> Work:
    return lambda: run_as(env, new_project(env), "cordon", "run", "--", "true")


def time_runs(kind: Callable[[dict[str, str]], Work], homes: Homes) -> Samples:
    return in_turns({home: kind(env) for home, env in homes.items()}, ROUNDS, pause=PAUSE)


def time_named_starts(homes: Homes) -> Samples:
    samples: Samples = {home: [] for home in homes}
    for env in homes.values():
        run_as(env, "/", "cordon", "sandbox", "named", new_project(env))
    for _, (home, env) in itertools.product(range(ROUNDS), homes.items()):
        run_as(env, "/", "cordon", "stop", "named")
        time.sleep(PAUSE)
        samples[home].append(milliseconds(partial(run_as, env, "/", "cordon", "start", "named")))
    for env in homes.values():
        run_as(env, "/", "cordon", "rm", "--yes", "named")
    return samples


def main() -> int:
    subprocess.run(["useradd", "--create-home", "empty"], check=True)
    homes = {
        "empty": {"HOME": "/home/empty", "PATH": "/usr/bin:/bin"},
        "full": {"HOME": "/home/dev", **json.loads(os.environ["DEVELOPERS_ENV"])},
    }
    kinds = {
        "a repeated run": partial(time_runs, repeated_run, homes),
        "a run in a new project": partial(time_runs, run_in_new_project, homes),
        "a named start": partial(time_named_starts, homes),
    }
    met = []
    for folders in (1, 100):
        fill_caches(homes["full"], folders)
        os.sync()
        files = folders * FILES_PER_FOLDER * len(CACHES)
        for kind, measure in kinds.items():
            samples = measure()
            print_table(samples)
            # Round by round, since the machine's speed drifts by more than the difference.
            added = statistics.median(a - b for a, b in zip(samples["full"], samples["empty"]))
            met.append(at_most(f"ms added to {kind}, {files:,} cached files", added, ADDED_MS_MAX))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
