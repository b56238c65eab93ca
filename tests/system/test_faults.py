"""What a slow or failing part of the machine does to a workspace, and to other users."""

import contextlib
import os
import resource
import select
import shutil
import signal
import socket
import struct
from pathlib import Path

import pytest

from harness import (
    PATIENCE,
    ROOT,
    events,
    journal,
    root,
    systemctl,
    unit_property,
    wait_for,
    workers,
)

pytestmark = pytest.mark.daemon

# Each sync of a real disk waits for the test, so one in the loop would stall the daemon for good.
SLOW_DISK = """
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>
int fsync(int fd) {
    struct statfs on;
    if (fstatfs(fd, &on) == 0 && on.f_type != TMPFS_MAGIC &&
        mkdir("/run/cordon/slow/sync", 0700) == 0)
        while (access("/run/cordon/slow/sync", F_OK) == 0)
            usleep(2000);
    return syscall(SYS_fsync, fd);
}
"""


@contextlib.contextmanager
def drop_in(unit, text):
    folder = Path(f"/run/systemd/system/{unit}.d")
    folder.mkdir()
    (folder / "test.conf").write_text(text)
    systemctl("daemon-reload")
    try:
        yield
    finally:
        shutil.rmtree(folder)
        systemctl("daemon-reload")


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().split()[2]


@pytest.fixture
def slow_disk():
    """Gives a folder that exists while cordond is in a sync. Removing it ends that sync."""
    library, slow = "/usr/local/lib/slow-disk.so", Path("/run/cordon/slow")
    root.run("gcc", "-shared", "-fPIC", "-xc", "-", "-o", library, input=SLOW_DISK)
    variables = f"LD_PRELOAD={library} ASAN_OPTIONS=verify_asan_link_order=0"
    with drop_in("cordond.service", f"[Service]\nEnvironment={variables}\n"):
        systemctl("restart", "cordond")
        slow.mkdir()
        yield slow / "sync"
        shutil.rmtree(slow)
    systemctl("restart", "cordond")


def test_a_slow_disk_delays_only_the_call_that_writes(ana, bob, slow_disk):
    for verb in (
        ("create", "demo", "--network=none"),
        ("edit", "demo", "--env=A=1"),
        ("snapshot", "demo", "first"),
        ("rollback", "demo", "first"),
        ("dup", "demo", "twin"),
        ("secret", "set", "key"),
        ("rm", "--yes", "demo"),
    ):
        with ana.spawn("cordon", *verb, stdin=ana.write("key", "key").open()) as client:
            syncs = 0
            while wait_for(lambda: slow_disk.exists() or client.poll() is not None, verb):
                if not slow_disk.exists():
                    break
                assert bob.names() == [] and client.poll() is None
                slow_disk.rmdir()
                syncs += 1
            assert (client.returncode, syncs > 0) == (0, True), (verb, client.stderr.read())


def test_work_that_a_user_orders_counts_against_their_ceiling(ana, policy):
    ana.cordon("create", "demo", "--network=none")
    ana.cordon("stop", "demo")
    policy("ceilings: {user: {tasks: 777}}")
    own = f"cordon-u{ana.uid}.slice"
    with drop_in("cordon-work-.service", "[Service]\nExecStartPre=sleep 600\n"):
        with ana.spawn("cordon", "snapshot", "demo"):
            unit = wait_for(lambda: "cordon-work-" in (all := workers()) and all, "it").split()[0]
            seen = unit_property(unit, "Slice"), unit_property(own, "TasksMax")
            systemctl("stop", unit)
    assert seen == (own, "777")
    wait_for(lambda: unit_property(own, "ActiveState") == "inactive", "the slice's end")


def test_what_a_worker_writes_to_stderr_reaches_the_journal(ana):
    ana.cordon("create", "demo", "--network=none")
    words = f"a complaint for {ana.name}"
    with drop_in("cordon-work-.service", f"[Service]\nExecStartPre=sh -c 'echo {words} >&2'\n"):
        ana.cordon("snapshot", "demo")
    assert journal(f"MESSAGE={words}")


def test_a_freeze_that_stalls_fails_the_snapshot_and_not_the_workspace(ana, demo):
    """A process that waits for a pipe's lock cannot be frozen, and a splice from outside has it."""
    script = "mkfifo /tmp/pipe; exec 3<>/tmp/pipe; echo ready; read; echo >&3; echo went on"
    hold = "import os; print(flush=True); os.splice(0, 2, 1)"
    near, far = socket.socketpair()
    with near, far, ana.start_command(demo, script) as stuck:
        [pid] = ana.programs("bash")
        with open(f"/proc/{pid}/fd/3", "wb") as pipe:
            holder = ana.spawn("python3", "-c", hold, stdin=far, stderr=pipe)
        with holder, contextlib.closing(near):
            holder.stdout.readline()
            wait_for(lambda: state_of(holder.pid) == "S", "the splice")
            print(file=stuck.stdin, flush=True)
            wait_for(lambda: state_of(pid) == "D", "the write")
            assert "did not freeze" in ana.refused("snapshot", demo)
            assert ana.inside(demo, "echo thawed") == "thawed\n"
        assert stuck.communicate()[0] == "went on\n"
    ana.cordon("snapshot", demo)


def test_a_reload_does_not_wait_for_a_copy(ana):
    ana.cordon("create", "demo", "--network=none")
    with drop_in("cordon-work-.service", "[Service]\nExecStartPre=sleep 600\n"):
        with ana.spawn("cordon", "snapshot", "demo") as client:
            unit = wait_for(lambda: "cordon-work-" in (all := workers()) and all, "it").split()[0]
            try:
                systemctl("reload", "cordond")
                assert client.poll() is None
            finally:
                systemctl("stop", unit)


@pytest.mark.parametrize("is_throwaway", [False, True])
def test_a_stop_that_fails_forgets_and_deletes_nothing(ana, is_throwaway):
    if not is_throwaway:
        ana.cordon("create", "demo")
    how = ("run", "--fresh") if is_throwaway else ("exec", "demo")
    script = "touch /tmp/made ~/made; echo ready; read"
    with ana.spawn("cordon", *how, "--", "bash", "-c", script, cwd=ana.mkdir("project")) as client:
        assert client.stdout.readline() == "ready\n"
        status = ana.status(*ana.names())
        folder = Path("/var/lib/cordon/workspaces", status["id"])
        with drop_in(status["slice"], "[Unit]\nRefuseManualStop=yes\n"):
            client.communicate("\n")
            if not is_throwaway:
                assert "systemd refused" in ana.refused("rm", "--yes", "demo")
                assert "may still run" in ana.status("demo")["error"]
            wait_for(lambda: any("failed" in e["MESSAGE"] for e in events(status)), "the failure")
            assert unit_property(status["unit"], "ActiveState") == "active"
            assert len(list(folder.rglob("made"))) == 2
    if not is_throwaway:
        ana.cordon("rm", "--yes", "demo")
    wait_for(lambda: not folder.exists(), "the removal")
    assert unit_property(status["unit"], "ActiveState") == "inactive"


def test_a_job_whose_end_systemd_never_reports_is_not_taken_for_done(ana):
    fail = "ExecStartPre=sh -c 'until test -e /run/go; do sleep 0.1; done; exit 1'"
    with drop_in("cordon-encrypt-.service", f"[Service]\n{fail}\n"):
        with ana.spawn("cordon", "secret", "set", "k", stdin=ana.write("k", "k").open()) as client:
            wait_for(lambda: "cordon-encrypt-" in systemctl("list-jobs"), "the job")
            systemctl("daemon-reexec")
            Path("/run/go").touch()
            assert "systemd's job" in client.communicate()[1]
    Path("/run/go").unlink()
    assert ana.call(ROOT, "Manager", "ListSecrets", "a{sv}", "0") == [[]]
    assert list(ana.state.glob(f"secrets/{ana.uid}/*")) == []


def test_a_stalled_scanner_holds_up_only_starts_and_ends(ana, demo):
    keeper = unit_property(ana.status(demo)["unit"], "MainPID")
    scanner = int(root.run("pgrep", "-P", keeper, "cordon-scanner").stdout)
    script = "trap 'echo heard; exit 3' TERM; echo ready; sleep 600 & wait"
    with ana.start_command(demo, script) as running:
        os.kill(scanner, signal.SIGSTOP)
        ana.write("project/.env", "SECRET")
        with ana.spawn("cordon", "exec", demo, "--", "cat", ".env") as waiting:
            requests = os.open(f"/proc/{scanner}/fd/4", os.O_RDONLY)
            wait_for(lambda: select.select([requests], [], [], 0)[0], "the keeper's request")
            os.close(requests)
            ana.cordon("edit", demo, "--cpus=1")
            running.terminate()
            assert running.stdout.readline() == "heard\n"
            assert (running.poll(), waiting.poll()) == (None, None)
            os.kill(scanner, signal.SIGCONT)
            assert (waiting.communicate()[0], waiting.returncode) == ("", 0)
        assert running.wait() == 3


def test_a_command_that_is_killed_while_it_waits_for_the_scanner_never_runs(ana, demo):
    [scanner] = ana.programs("cordon-scanner")
    os.kill(scanner, signal.SIGSTOP)
    with ana.spawn("cordon", "exec", "--raw", demo, "--", "touch", "ran") as client:
        find = ("pgrep", "-u", ana.name, "-P", str(ana.keeper_pid(demo)), "cordon-keeper")
        child = int(wait_for(lambda: root.run(*find, status=None).stdout, "the waiting child"))
        os.kill(child, signal.SIGKILL)
        wait_for(lambda: not Path(f"/proc/{child}").exists(), "its end")
        os.kill(scanner, signal.SIGCONT)
        assert client.wait() == 128 + signal.SIGKILL
    assert ana.inside(demo, "test -e ran || echo absent") == "absent\n"


def test_the_scanner_can_be_killed_for_memory_but_after_commands(ana, demo):
    [scanner] = ana.programs("cordon-scanner")
    score = int(Path(f"/proc/{scanner}/oom_score_adj").read_text())
    assert -1000 < score < int(ana.inside(demo, "cat /proc/self/oom_score_adj"))


def test_a_keeper_that_cannot_hear_its_scanner_ends_the_workspace(ana, demo):
    keeper = ana.keeper_pid(demo)
    resource.prlimit(keeper, resource.RLIMIT_NOFILE, (3, 3))
    ana.write("project/.env", "SECRET")
    ana.wait_for_status(demo, lambda status: status["state"] == "failed", "its end")
    assert ana.inside(demo, "cat .env; echo ran") == "ran\n"


def test_a_layer_that_cannot_be_made_says_why(ana):
    ana.sandbox("demo", "sandbox: {filesystem: review}")
    ana.cordon("stop", "demo")
    layer = Path("/var/lib/cordon/workspaces", ana.status("demo")["id"], "files/review")
    shutil.rmtree(layer / "upper")
    (layer / "upper").symlink_to("work")
    assert "its folder upper: " in ana.refused("start", "demo")


def test_a_keeper_loses_no_answer_while_nobody_reads(ana, demo):
    # {'type': <'idle'>}, as a GVariant.
    question, count = b"type\0\0\0\0idle\0\0s\x05\x10", 1000
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as keeper:
        keeper.connect(f"/run/cordon/{ana.status(demo)['id']}/socket")
        keeper.settimeout(PATIENCE)
        with open(os.memfd_create("question"), "wb", 0) as body:
            body.write(question)
            for _ in range(count):
                socket.send_fds(keeper, [struct.pack("N", len(question))], [body.fileno()])
        assert all(keeper.recv(8) for _ in range(count))
