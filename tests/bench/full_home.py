"""What a home with every toolchain, its settings and its caches adds to a start. Run as root."""

import json
import os
import pwd
import subprocess
import sys
import tempfile

from timing import Work, at_most, in_turns, print_table

CACHES = """.npm/_cacache .local/share/pnpm/store .cache/pnpm .cache/yarn .yarn/berry .cache/pip
    .cache/uv .cache/pypoetry miniforge3/pkgs .cargo/registry go/pkg/mod .m2/repository
    .gradle/caches/modules-2 .cache/ccache""".split()
FILES_PER_FOLDER = 100
ROUNDS = 30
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


def start(env: dict[str, str], in_new_project: bool) -> Work:
    def new_project() -> str:
        folder = tempfile.mkdtemp(dir=env["HOME"])
        os.chown(folder, account_of(env).pw_uid, account_of(env).pw_gid)
        return folder

    project = new_project()
    return lambda: run_as(
        env, new_project() if in_new_project else project, "cordon", "run", "--", "true"
    )


def main() -> int:
    subprocess.run(["useradd", "--create-home", "empty"], check=True)
    homes = {
        "empty": {"HOME": "/home/empty", "PATH": "/usr/bin:/bin"},
        "full": {"HOME": "/home/dev", **json.loads(os.environ["DEVELOPERS_ENV"])},
    }
    kinds = {"same project": False, "new project": True}
    met = []
    for folders in (1, 100):
        fill_caches(homes["full"], folders)
        os.sync()
        # One kind at a time, or no run would follow one in the same project.
        for kind, is_new in kinds.items():
            works = {f"{home} home, {kind}": start(env, is_new) for home, env in homes.items()}
            median = print_table(in_turns(works, ROUNDS, pause=0.2))
            added = median[f"full home, {kind}"] - median[f"empty home, {kind}"]
            files = folders * FILES_PER_FOLDER * len(CACHES)
            met.append(at_most(f"ms added, {kind}, {files:,} cached files", added, ADDED_MS_MAX))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
