"""The process that confines itself ahead for a workspace's next command."""

import os
import signal
from pathlib import Path

import pytest

from harness import wait_for

pytestmark = pytest.mark.daemon

SHOW_CGROUP = "cat /proc/self/cgroup"
# All that a process inherits, without the numbers that differ between any two.
DESCRIBE = r"""
    grep -E '^(Umask|[UG]id|Groups|Sig(Blk|Ign)|Cap|NoNew|Seccomp|Spec|Cpus_allowed:)' /proc/$$/status
    cat /proc/$$/{limits,oom_score_adj,personality,timerslack_ns,uid_map}
    readlink /proc/$$/{cwd,root,ns/*}; ls /proc/$$/fd; stat -c %U /proc/$$/mem
    echo $PPID; ps -o ni=,cls=,tty= $$; (( $(ps -o sid= $$) == $$ )) && echo leader
    env | sort; printf '<%s>' "$0" "$@"; cat
"""


def standby_of(user, name):
    """Gives its pid, once it waits."""

    def after_two_commands():
        user.inside(name, "true")
        user.inside(name, "true")
        return user.programs("cordon-standby")

    [pid] = wait_for(after_two_commands, "a standby")
    return pid


def cgroup_name(pid):
    return Path(f"/proc/{pid}/cgroup").read_text().split("/")[-1]


@pytest.mark.both_kernels
@pytest.mark.parametrize("flags", [[], ["--cpus", "1", "--nesting"]])
def test_its_command_is_like_any_other(ana, flags):
    def describe():
        options = ("--raw", "--env", "WORD=a b")
        argv = ("bash", "-c", f"{SHOW_CGROUP}; {DESCRIBE}", "zero", "", "a\nb")
        result = ana.cordon("exec", *options, "demo", "--", *argv, input="input")
        assert result.stderr == ""
        return result.stdout.split("\n", 1)

    ana.sandbox("demo", "", None, *flags)
    place, forked = describe()
    assert "next-" not in place and "Seccomp:\t2" in forked and forked.endswith("<a\nb>input")
    expected = cgroup_name(standby_of(ana, "demo"))
    place, by_standby = describe()
    assert f"{place}\n".endswith(expected) and by_standby == forked


def test_one_command_leaves_none_and_nothing_inside_reaches_one(ana, demo):
    ana.inside(demo, "true")
    assert ana.programs("cordon-standby") == []
    standby_of(ana, demo)
    with ana.start_command(demo, "echo ready; read; kill -9 -1; exec ps -eo comm=") as client:
        [standby] = wait_for(lambda: ana.programs("cordon-standby"), "the next one")
        assert client.communicate("\n")[0].split() == [*ana.cordons_processes, "ps"]
    assert ana.programs("cordon-standby") == [standby]
    assert "denied" in ana.run("ls", f"/proc/{standby}/fd", status=2).stderr


def test_its_command_gets_signals_and_its_notes(ana, demo):
    standby_of(ana, demo)
    script = f"""trap '{SHOW_CGROUP}; exit 7' INT; unshare -U true
        echo ready; while :; do sleep 0.1; done"""
    with ana.start_command(demo, script) as client:
        client.send_signal(signal.SIGINT)
        out, errors = client.communicate()
    assert client.returncode == 7 and "next-" in out and "--nesting" in errors


def test_a_command_does_without_one_that_was_killed_or_is_too_small(ana, demo):
    os.kill(standby_of(ana, demo), signal.SIGKILL)
    wait_for(lambda: not ana.programs("cordon-standby"), "its end")
    assert "next-" not in ana.inside(demo, SHOW_CGROUP)
    standby_of(ana, demo)
    word = "x" * 100_000
    assert ana.inside(demo, f"echo {word}") == f"{word}\n"
    ana.wait_for_no_command(demo)


def test_a_change_of_limits_reaches_the_next_command(ana, demo):
    standby = standby_of(ana, demo)
    assert int(ana.inside(demo, "nproc")) > 1
    ana.cordon("edit", demo, "--cpus", "1")
    assert ana.inside(demo, "nproc") == "1\n"
    ana.cordon("stop", demo)
    assert not Path(f"/proc/{standby}").exists() and ana.programs("cordon-standby") == []
