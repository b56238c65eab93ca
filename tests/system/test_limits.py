"""Each hog meets its limit, and the service lives on."""

import shlex
from pathlib import Path

import pytest

from harness import cgroup_of, events, processes, wait_for
from host.toolchains import RUNTIMES

pytestmark = [pytest.mark.daemon, pytest.mark.limits]

HOG = "exec dd if=/dev/zero of=/dev/null count=1 iflag=fullblock bs=%s"


@pytest.fixture
def served(ana):
    """Makes a workspace with the given limits, and checks afterwards that its service survived."""
    before = []

    def make(*limits):
        service = ["--service-command=exec sleep 7050", "--health-check=pgrep -f '^sleep 7050'"]
        ana.cordon(
            "create", "demo", *service, "--health-interval=2", "--health-timeout=60", *limits
        )
        status = ana.wait_for_health("demo", "healthy")
        assert status["warnings"] == []
        before.extend(processes("^sleep 7050"))
        return cgroup_of(status["slice"])

    yield make
    assert processes("^sleep 7050") == before != []
    assert ana.wait_for_health("demo", "healthy")["service"]["restarts"] == 0
    assert ana.inside("demo", "echo alive") == "alive\n"


def counter(path, name):
    return int(dict(line.split() for line in path.read_text().splitlines())[name])


def test_a_memory_hog(ana, served):
    cgroup = served("--memory=64M")
    assert (cgroup / "memory.swap.max").read_text() == "0\n"
    ana.shell("demo", HOG % "32M")
    assert "the kernel killed dd (host pid" in ana.shell("demo", HOG % "200M", status=137).stderr
    status = ana.status("demo")
    assert status["usage"]["memory_kills"] == 1 and 0 < status["usage"]["memory"] <= 64 << 20
    text = ana.cordon("status", "demo").stdout
    assert "killed dd" in text and "of 64M" in text
    [kill] = [entry for entry in events(status) if "CORDON_PROCESS" in entry]
    assert kill["CORDON_PROCESS"].startswith("dd ")


def test_files_in_memory(ana, served):
    served("--memory=64M")
    ana.inside("demo", "head -c 100M /dev/zero >/tmp/on-disk")
    fill = "for place in /dev/shm /run; do cat /dev/zero >$place/full; done"
    assert ana.denied("demo", fill, "No space left").count("No space left") == 2
    assert "the kernel killed dd" in ana.shell("demo", HOG % "40M", status=137).stderr
    ana.shell("demo", "rm /dev/shm/full && " + HOG % "40M")


def test_programs_can_read_the_limits(ana):
    ana.cordon("create", "demo", "--memory=256M", "--cpus=0.5", "--tasks=100", "--network=none")
    script = """cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); cat memory.max cpu.max pids.max
        { echo max >memory.max; } |& grep -q Read-only"""
    assert ana.inside("demo", script).splitlines() == [str(256 << 20), "50000 100000", "100"]


def test_a_cpu_hog(ana, served):
    cgroup = served("--cpus=0.5")
    assert (cgroup / "cpu.max").read_text() == "50000 100000\n"
    stat = cgroup / "cpu.stat"
    with ana.start_command("demo", "echo ready; while :; do :; done & while :; do :; done") as hog:
        used, periods = counter(stat, "usage_usec"), counter(stat, "nr_periods")
        throttled = counter(stat, "nr_throttled")
        wait_for(lambda: counter(stat, "nr_throttled") > throttled + 30, "throttling")
        # By the kernel's own count of periods, so that a slow machine changes nothing.
        share = (counter(stat, "usage_usec") - used) / (counter(stat, "nr_periods") - periods)
        hog.kill()
    assert share <= 55_000


def test_a_runaway_fork_loop(ana, served):
    cgroup = served("--tasks=64")
    loop = (
        "perl -e '$| = 1; print qq(ready\\n); while (1) { fork // select undef, undef, undef, 1 }'"
    )
    commands = ana.commands_cgroup("demo")
    with ana.start_command("demo", f"exec {loop}") as bomb:
        wait_for(lambda: (commands / "pids.current").read_text() == "48\n", "the limit")
        assert 48 <= ana.status("demo")["usage"]["tasks"] <= 64
        assert (cgroup / "pids.max").read_text() == "64\n"
        assert "limit of tasks" in ana.shell("demo", "true", status=125).stderr
        assert ana.status("demo")["health"] == "healthy"
        bomb.terminate()
    assert processes("^perl -e") == []


def test_a_users_ceiling_holds_across_workspaces(ana, policy):
    policy("ceilings: {user: {memory: 96M, cpus: 1.5, tasks: 300}}")
    ana.cordon("create", "first")
    ana.cordon("create", "second")
    owner = cgroup_of(f"cordon-u{ana.uid}.slice")
    limits = [(owner / name).read_text().strip() for name in ("memory.max", "cpu.max", "pids.max")]
    assert limits == [str(96 << 20), "150000 100000", "300"]
    ana.shell("second", HOG % "64M")
    ana.inside("first", "head -c 44M /dev/zero >/dev/shm/held")
    assert "the kernel killed dd" in ana.shell("second", HOG % "64M", status=137).stderr


@pytest.fixture
def four_cpus():
    switches = [Path(f"/sys/devices/system/cpu/cpu{number}/online") for number in (1, 2, 3)]
    for switch in switches:
        switch.write_text("1")
    yield
    for switch in switches:
        switch.write_text("0")


def test_go_the_jvm_and_make_fit_themselves_to_the_limits(ana, four_cpus):
    assert ana.sh(f"nproc; {RUNTIMES}/limits 2>&1") == "4\n4\n"
    ana.cordon("create", "demo", "--cpus=2", "--memory=128M")
    script = f"cd {RUNTIMES}; nproc; ./limits 2>&1; jvm/bin/java -Xint Limits"
    *cpus, heap_megabytes = ana.inside("demo", script).split()
    assert cpus == ["2"] * 3 and int(heap_megabytes) <= 64
    # Each job takes 45 MiB, so two fit, and four do not.
    rule = "a b c d: ; @perl -e 'vec($$_, 45 << 20, 8) = 1; sleep $(PAUSE)' && echo $@"
    make = f"make --eval {shlex.quote(rule)} a b c d"
    built = ana.inside("demo", f"PAUSE=1 MAKEFLAGS=-j$(nproc) {make}")
    assert sorted(built.split()) == list("abcd")
    ana.denied("demo", f"PAUSE=4 MAKEFLAGS=-j4 {make}", "out of memory")
