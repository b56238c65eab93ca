"""Kills each of Cordon's programs at seeded random moments, and loads the daemon."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from harness import (
    BUS,
    ROOT,
    dismiss_spares,
    processes,
    root,
    systemctl,
    unit_property,
    wait_for,
    wait_for_workers,
)

VERBS = [
    ("create", "{}", "--force", "--service-command=exec sleep 7400"),
    ("start", "{}"),
    ("exec", "{}", "--", "sh", "-c", "curl -m 1 -s http://192.0.2.1; sleep 7401 &"),
    ("stop", "{}"),
    ("rm", "--yes", "{}"),
    ("run", "-q", "--fresh", "--", "true"),
]


def kill_in(pattern):
    for pid in systemctl("show", "--value", "-p", "MainPID", pattern).split():
        with contextlib.suppress(ProcessLookupError):
            if pid != "0":
                os.kill(int(pid), 9)


def restart_polkit(client):
    systemctl("reset-failed")
    systemctl("restart", "polkit")


VICTIMS = 2 * [
    lambda client: client.kill(),
    lambda client: kill_in("cordond.service"),
    lambda client: kill_in("cordon-????????????.service"),
    lambda client: kill_in("cordon-*-gate.service"),
] + [restart_polkit, lambda client: systemctl("daemon-reexec")]


def traces():
    """All that a workspace can leave on the machine."""
    daemon = unit_property("cordond", "MainPID")
    units = systemctl("list-units", "--all", "--plain", "--no-legend", "cordon-*")
    return {
        "units": [line.split()[0] for line in units.splitlines()],
        "cgroups": sorted(Path("/sys/fs/cgroup/cordon.slice").glob("**/cgroup.procs"))[1:],
        "mounts": Path("/proc/1/mountinfo").read_text().count("\n"),
        "uids": sorted(Path("/run/systemd/dynamic-uid").glob("[0-9]*")),
        "descriptors": len(os.listdir(f"/proc/{daemon}/fd")),
        "processes": processes("^sleep 740[01]|cordon-(keeper|init|scanner|launcher|gate)"),
        "folders": sorted(Path("/run/cordon").glob("*/"))
        + sorted(Path("/var/lib/cordon/workspaces").glob("*")),
    }


def untruths(user):
    rows = json.loads(user.cordon("ls", "--json").stdout)
    states = [(row["state"], unit_property(row["unit"], "ActiveState")) for row in rows]
    return [pair for pair in states if (pair[0] == "running") != (pair[1] == "active")]


def settles(look, expected):
    with contextlib.suppress(AssertionError):
        return wait_for(lambda: look() == expected, "it")
    assert look() == expected, f"{look()}\n{root.run('journalctl', '-n', '40').stdout}"


def test_every_workspace_is_whole_or_gone_and_nothing_leaks(ana, rounds):
    ana.cordon("create", "first")
    ana.cordon("rm", "--yes", "first")
    wait_for_workers()
    dismiss_spares()
    before = traces()
    for chance in rounds:
        name = chance.choice("ab")
        if name not in ana.names() and chance.random() < 0.8:
            ana.cordon(*(word.format(name) for word in VERBS[0]))
        verb = [word.format(name) for word in chance.choice(VERBS)]
        with ana.spawn("cordon", *verb, cwd=ana.mkdir("project")) as client:
            time.sleep(chance.random() ** 2 * 0.2)
            chance.choice(VICTIMS)(client)
            client.communicate()
        wait_for(lambda: ana.cordon("ls", status=None).returncode == 0, "the daemon")
        settles(lambda: untruths(ana), [])
        result = ana.shell(name, "echo whole", status=None)
        assert result.stdout == "whole\n" or name not in ana.names(), (verb, result.stderr)
    for name in "ab":
        ana.cordon("rm", "--yes", "--if-exists", name)
    dismiss_spares()
    settles(traces, before)
    assert ana.names() == []


def test_fifty_clients_at_once(ana, demo):
    clients = [ana.spawn("cordon", "exec", demo, "--", "echo", str(n)) for n in range(25)]
    clients += [
        ana.spawn("cordon", "run", "-q", "--", "echo", str(n), cwd=ana.mkdir("project"))
        for n in range(25, 50)
    ]
    assert [client.communicate()[0] for client in clients] == [f"{n}\n" for n in range(50)]


def test_a_flood_that_is_never_read_shuts_nobody_out(ana, bob, demo):
    bob.cordon("create", "own")
    pid = unit_property("cordond", "MainPID")
    with ana.spawn("python3", "/src/tests/bench/flood.py", ana.path_of(demo), "20") as flood:
        assert flood.stdout.readline() == "flooding\n"
        assert bob.inside("own", "echo served") == "served\n"
        bob.cordon("create", "other")
        wait_for(lambda: "come faster" in ana.cordon("ls", status=None).stderr, "a refusal")
        flood.kill()
    wait_for(lambda: ana.cordon("ls", status=None).returncode == 0, "the flood's end")
    assert root.run("busctl", "get-property", BUS, ROOT, f"{BUS}.Manager", "Version").stdout
    assert unit_property("cordond", "MainPID") == pid


def call_while_the_daemon_is_stopped(user, count, then):
    """Sends CreateVolume for v0, v1 and so on, and gives what `then` gave."""
    script = f"""import sys; sys.path.append("/src/tests/bench"); from timing import *
bus = open_bus()
for n in range({count}):
    systemd.sd_bus_call_method_async(bus, None, BUS, b"{ROOT}", BUS + b".Manager",
        b"CreateVolume", None, None, b"sa{{sv}}", b"v%d" % n, 0)
systemd.sd_bus_call_method(bus, b"org.freedesktop.DBus", b"/", b"org.freedesktop.DBus", b"GetId",
    None, None, b"")
print(flush=True); input()"""
    user.names()
    daemon = int(unit_property("cordond", "MainPID"))
    os.kill(daemon, signal.SIGSTOP)
    try:
        sender = user.spawn("python3", "-Bc", script, stdin=subprocess.PIPE)
        assert sender.stdout.readline() == "\n"
        return sender, then()
    finally:
        os.kill(daemon, signal.SIGCONT)


def volumes_of(user):
    return len(json.loads(user.cordon("volume", "ls", "--json").stdout))


def test_users_are_served_in_turns(ana):
    def ask_for_her_last_volume():
        call = ("CreateVolume", "sa{sv}", "v199", "1", "owner", "u", str(ana.uid))
        client = root.spawn("busctl", "call", BUS, ROOT, f"{BUS}.Manager", *call)
        wait_for(lambda: "poll" in Path(f"/proc/{client.pid}/wchan").read_text(), "its call")
        time.sleep(0.5)
        return client

    sender, later = call_while_the_daemon_is_stopped(ana, 200, ask_for_her_last_volume)
    assert (later.communicate()[1], later.returncode) == ("", 0)
    assert volumes_of(ana) == 200
    sender.communicate("\n")


def test_a_line_that_overflows_is_refused_whole(ana):
    sender, _ = call_while_the_daemon_is_stopped(ana, 300, lambda: None)
    assert volumes_of(ana) == 0
    sender.communicate("\n")


def test_prompts_left_open_shut_nobody_out(ana, bob, terminal):
    bob.cordon("create", "own")
    script = f"""cat < <(exec pkttyagent --process $$ --notify-fd 3 3>&1 >/dev/tty)
        exec cordon status {bob.name}/own"""
    for _ in range(4):
        terminal(("bash", "-c", script)).expect("Password:")
    terminal(("bash", "-c", script)).expect("too many password prompts")
    bob.cordon("create", "other")
    assert bob.inside("own", "echo served") == "served\n"
