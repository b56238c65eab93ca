"""The process that confines itself ahead for a workspace's next command."""

import os
import signal
from pathlib import Path

import pytest

from harness import wait_for

pytestmark = pytest.mark.daemon

# All that a process inherits, without the numbers that differ between any two.
DESCRIBE = r"""
    grep -E '^(Umask|[UG]id|Groups|SigIgn|Cap|NoNew|Seccomp|Spec|Cpus_allowed:)' /proc/$$/status
    grep SigBlk /proc/self/status
    cat /proc/$$/{cgroup,limits,oom_score_adj,personality,uid_map}
    readlink /proc/$$/{cwd,root,ns/{ipc,mnt,net,pid*,time,user,uts}}
    ls /proc/$$/fd; stat -c %U /proc/$$/mem
    echo $PPID; ps -o ni=,cls=,tty= $$; (( $(ps -o sid= $$) == $$ )) && echo leader
    env | sort; cat
"""


def standby_of(user, name):
    """Gives its pid, once it waits."""

    def waiting():
        pids = user.programs("cordon-standby")
        return [pid for pid in pids if "poll" in Path(f"/proc/{pid}/wchan").read_text()]

    user.inside(name, "true")
    user.inside(name, "true")
    [pid] = wait_for(waiting, "a standby")
    return pid


def is_from_a_standby(user):
    """Of the one bash that runs."""
    [pid] = user.programs("bash")
    return "/next-" in Path(f"/proc/{pid}/cgroup").read_text()


def run(user, name, script):
    """Gives its output, and whether a standby has started it."""
    with user.start_command(name, f"echo ready; read; {script}") as client:
        by_standby = is_from_a_standby(user)
        out, errors = client.communicate("\ninput")
    assert (client.returncode, errors) == (0, "")
    return out, by_standby


@pytest.mark.both_kernels
@pytest.mark.parametrize("flags", [[], ["--cpus", "1", "--nesting"]])
def test_its_command_is_like_any_other(ana, flags):
    ana.cordon("create", "demo", *flags)
    forked, by_standby = run(ana, "demo", DESCRIBE)
    assert not by_standby and "Seccomp:\t2" in forked and forked.endswith("input")
    standby_of(ana, "demo")
    out, by_standby = run(ana, "demo", DESCRIBE)
    assert by_standby and out.splitlines() == forked.splitlines()


def test_nothing_inside_reaches_one(ana, demo):
    standby_of(ana, demo)
    with ana.start_command(demo, "echo ready; read; kill -9 -1; exec ps -eo comm=") as client:
        wait_for(lambda: len(ana.programs("cordon-standby")) == 1, "the next one")
        [standby] = ana.programs("cordon-standby")
        assert client.communicate("\n")[0].split() == [*ana.cordons_processes, "ps"]
    assert ana.programs("cordon-standby") == [standby]
    assert "denied" in ana.run("ls", f"/proc/{standby}/fd", status=2).stderr


def test_its_command_gets_signals_and_its_notes(ana, demo):
    standby_of(ana, demo)
    script = "trap 'exit 7' INT; unshare -U true; echo ready; while :; do read; done"
    with ana.start_command(demo, script) as client:
        assert is_from_a_standby(ana)
        client.send_signal(signal.SIGINT)
        assert client.wait() == 7 and "--nesting" in client.stderr.read()


def test_a_signal_that_comes_before_the_command_is_kept_for_it(ana, demo):
    standby = standby_of(ana, demo)
    os.kill(standby, signal.SIGSTOP)
    commands = ana.commands_cgroup(demo)
    with ana.spawn("cordon", "exec", "--raw", demo, "--", "sleep", "600") as client:
        wait_for(lambda: len(list(commands.glob("next-*"))) == 2, "the command's release")
        client.send_signal(signal.SIGTERM)
        # The keeper has read the signal by the time that it has served another command.
        ana.inside(demo, "true")
        os.kill(standby, signal.SIGCONT)
        assert client.wait(timeout=60) == 128 + signal.SIGTERM


def test_a_command_does_without_one_that_was_killed_or_is_too_small(ana, demo):
    os.kill(standby_of(ana, demo), signal.SIGKILL)
    wait_for(lambda: not ana.programs("cordon-standby"), "its end")
    assert run(ana, demo, "cat") == ("input", False)
    standby_of(ana, demo)
    word = "x" * 100_000
    assert run(ana, demo, f"echo {word}") == (f"{word}\n", False)
    ana.wait_for_no_command(demo)


def test_a_change_of_limits_reaches_the_next_command(ana, demo):
    standby_of(ana, demo)
    assert int(ana.inside(demo, "nproc")) > 1
    ana.cordon("edit", demo, "--cpus", "1")
    assert ana.inside(demo, "nproc") == "1\n"
    standby_of(ana, demo)
    ana.cordon("stop", demo)
    assert ana.programs("cordon-standby") == []
