"""main.py [NAME...]: prepares a user and the peers in the test host, and runs each benchmark."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
AS_ANA = "runuser -u ana -- python3 -B"
BENCHMARKS = {
    "exec": f"{AS_ANA} {HERE}/exec_latency.py",
    "starts": f"{AS_ANA} {HERE}/starts.py",
    "throughput": f"{AS_ANA} {HERE}/throughput.py",
    "tree": f"{AS_ANA} {HERE}/large_tree.py",
    "network": f"python3 -B {HERE}/network.py ana",
    "workspaces": f"python3 -B {HERE}/scale.py ana many_workspaces",
    "commands": f"python3 -B {HERE}/scale.py ana many_commands",
    "flood": f"python3 -B {HERE}/scale.py ana flood",
}
# The rule lets ana use systemd-run.
PREPARE = """
useradd --create-home ana; useradd --create-home bob
python3 -B -c 'import engines, harness; engines.prepare_podman(harness.User("ana"))'
echo 'polkit.addRule(function (action, subject) {
    if (action.id == "org.freedesktop.systemd1.manage-units" && subject.user == "ana")
        return polkit.Result.YES;
});' >/etc/polkit-1/rules.d/10-bench.rules
"""


def main(names: list[str]) -> int:
    os.environ.update(HOME="/home/ana", PYTHONPATH=f"{HERE.parent}:{HERE.parent}/system")
    subprocess.run(["sh", "-ec", PREPARE], check=True)
    results = [subprocess.run(BENCHMARKS[name].split()) for name in names or BENCHMARKS]
    return any(result.returncode for result in results)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
