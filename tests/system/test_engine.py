"""The user's own engine, which has every back end but the daemon. What does not depend on the back
end is tried on local, which starts fastest."""

import json
import os
import signal

import pytest

from harness import NO_BUS, processes, root, wait_for

pytestmark = pytest.mark.own_backend


@pytest.fixture(autouse=True)
def local(ana):
    ana.env["CORDON_BACKEND"] = "local"


def engines(user):
    return user.programs("cordon-engine")


def test_it_starts_once_and_ends_when_nothing_needs_it(ana, bob):
    ana.cordon("ls")
    assert not engines(ana)
    clients = [ana.spawn("cordon", "volume", "create", f"v{number}") for number in range(8)]
    assert [client.wait() for client in clients] == [0] * 8
    assert len(json.loads(ana.cordon("volume", "ls", "--json").stdout)) == 8
    assert len(engines(ana)) == 1

    bob.sandbox("checked", "workspace: {health-check: 'true'}", None, "--backend", "local")
    ana.sandbox("demo", "workspace: {service-command: sleep 7201}")
    wait_for(lambda: not engines(ana), "the engine's end")
    assert engines(bob) and processes("^sleep 7201")
    assert ana.status("demo")["service"]["state"] == "running"


def test_it_takes_calls_from_its_own_user_alone(ana, bob):
    def ask(user):
        script = f"""import socket
with socket.socket(socket.AF_UNIX) as peer:
    peer.connect("{ana.own_state}/socket")
    try:
        peer.sendall(b"\\0AUTH EXTERNAL " + str({user.uid}).encode().hex().encode() + b"\\r\\n")
        print(peer.recv(2).decode() or "closed")
    except ConnectionError:
        print("closed")"""
        return user.run("python3", "-c", script, status=None)

    ana.sandbox("demo", "workspace: {health-check: 'true'}")
    assert ask(ana).stdout == "OK\n" and "Permission denied" in ask(bob).stderr
    for path in (ana.own_state / "socket", ana.own_state, *ana.own_state.parents[:4]):
        path.chmod(0o777)
    assert ask(bob).stdout == ask(root).stdout == "closed\n"


def test_commands_and_services_outlive_it(ana):
    service = "echo serving; test -e ~/again && exec sleep 7202; touch ~/again; sleep 7203"
    ana.sandbox("demo", f"workspace: {{service-command: '{service}', restart: always}}")
    script = "echo ready; read line; echo got $line; exit 3"
    with ana.start_command("demo", script) as command:
        runs = [
            ana.spawn("cordon", "run", "--", "sh", "-c", each, cwd=ana.home / "project")
            for each in (script, "echo ready; sleep 7204; :")
        ]
        assert [run.stdout.readline() for run in runs] == ["ready\n"] * 2
        wait_for(lambda: processes("^sleep 7203"), "the service")
        ana.kill_engine()
        runs[1].kill()
        runs[1].wait()
        os.kill(int(processes("^sleep 7203")[0]), signal.SIGKILL)
        wait_for(lambda: processes("^sleep 7202"), "the service's restart")
        assert not engines(ana)

        wait_for(lambda: len(ana.names()) == 2, "the removal of the run that was killed")
        assert ana.status("demo")["service"]["restarts"] == 1
        ana.kill_engine()
        for client in (command, runs[0]):
            assert client.communicate("it\n")[0] == "got it\n" and client.returncode == 3
    assert engines(ana)
    wait_for(lambda: ana.names() == ["demo"] and not processes("^sleep 7204"), "the runs' removal")
    assert ana.cordon("logs", "demo").stdout.count(" serving") == 2

    # With its launcher goes what would restart it, and the status must not promise that.
    os.kill(*ana.programs("cordon-launcher"), signal.SIGKILL)
    ana.wait_for_status("demo", lambda status: status["service"]["state"] == "failed", "its end")
    ana.cordon("service", "demo", "start")
    assert ana.status("demo")["service"]["state"] == "running"


def test_a_lasting_client_outlives_it(ana, connect):
    ana.sandbox("demo", "guard: {mode: on, allow: [echo]}")
    client = connect("demo")
    assert client.output("echo one") == "one\n"
    with ana.spawn("cordon", "approve", "demo", "--follow", "--answer", "once") as approver:
        assert client.output("expr 1 + 1") == "2\n"
        old = engines(ana)
        os.kill(old[0], signal.SIGKILL)
        wait_for(lambda: set(engines(ana)) - set(old), "a new engine")
        assert client.output("expr 1 + 2") == "3\n"
        approver.kill()


def test_nothing_depends_on_who_started_it(ana):
    def path_with(folder):
        tool = ana.write(f"{folder}/tool", f"#!/bin/sh\necho {folder} $KEY", 0o755)
        return {"PATH": f"{tool.parent}:/usr/bin", "KEY": "secret"}

    ana.sandbox("demo", "workspace: {health-check: 'true'}", env=path_with("first"))
    assert ana.cordon("exec", "demo", "tool", env=path_with("second")).stdout == "second\n"

    # In another mount namespace, the same path may be another folder.
    elsewhere = ("unshare", "--map-current-user", "--mount", "cordon", "exec", "demo", "true")
    with ana.start_command("demo", "echo ready; read") as command:
        with ana.spawn("cordon", "monitor", "demo") as monitor:
            monitor.stdout.readline()
            assert "other namespaces" in ana.run(*elsewhere, status=125).stderr
            monitor.kill()
        old = engines(ana)
        ana.run(*elsewhere)
        assert engines(ana) != old
        assert command.communicate("\n") and command.returncode == 0


def test_it_leaves_alone_what_runs_on_another_machine(ana):
    ana.sandbox("demo")
    keeper = ana.keeper_pid("demo")
    ana.stop_engine()
    elsewhere = ("unshare", "--map-current-user", "--pid", "--fork", "--mount-proc", "cordon")
    refusal = ana.run(*elsewhere, "rm", "--yes", "demo", status=1).stderr
    assert "running on another machine or in another container" in refusal
    assert ana.inside("demo", "echo ran") == "ran\n" and ana.keeper_pid("demo") == keeper
    ana.cordon("stop", "demo")
    ana.stop_engine()
    ana.run(*elsewhere, "rm", "--yes", "demo")


def test_a_long_home_and_an_earlier_boot(ana):
    ana.env["HOME"] = str(home := ana.mkdir("a" * 150))
    try:
        ana.sandbox("demo")
        ana.kill_workspace("demo")
        ana.kill_engine()
        (boot,) = home.glob(".local/state/cordon/engine/run/*")
        boot.rename(boot.with_name("earlier"))
        assert ana.status("demo")["state"] == "stopped"
        assert ana.inside("demo", "echo ran") == "ran\n"
        assert list(boot.parent.iterdir()) == [boot]
    finally:
        ana.cordon("rm", "--yes", "demo")


@pytest.mark.usefixtures("no_daemon")
def test_its_secrets_are_its_own_and_no_workspace_can_mount_them(ana):
    del ana.env["CORDON_BACKEND"]
    ana.write(".local/tool", "shown")
    above = ("--mount", "~/.local:/x:ro", "--show", "*")
    ana.cordon("create", "earlier", *above)
    (ana.home / ".local/state/cordon/engine").rmdir()
    assert "earlier mounts" in ana.refused("secret", "ls", "--backend", "local")
    ana.cordon("restart", "earlier")
    ana.cordon("secret", "set", "mine", input="value", env=NO_BUS)
    assert "mine" in ana.cordon("secret", "ls", "--backend", "podman").stdout
    assert "mine" not in ana.cordon("secret", "ls").stdout
    ana.cordon("create", "later", "--backend", "bubblewrap", *above)
    for name in ("earlier", "later"):
        for view in ((), ("--agent",)):
            script = "cat /x/tool; ls -A /x/state/cordon/engine"
            assert ana.shell(name, script, *view).stdout == "shown"
    for backend in ("systemd", "bubblewrap"):
        for source in (".local/state/cordon/engine", ".local/state/cordon/engine/secrets"):
            flags = ("--backend", backend, "--mount", f"~/{source}:/x:ro")
            assert "your engine's secrets" in ana.refused("create", "reader", *flags)
    assert "your engine's secrets" in ana.refused("create", "reader", "--copy", "~/.local:x")


def test_the_next_command_replaces_a_killed_holder_of_the_gates_socket(ana, world):
    ana.cordon("create", "demo", "--backend=bubblewrap")
    greet = "head -n1 </dev/tcp/allowed.test/25"
    assert "220 ready" in ana.inside("demo", greet)
    [holder] = ana.programs("cordon-socket")
    os.kill(holder, signal.SIGKILL)
    wait_for(lambda: not ana.programs("cordon-(socket|gate)"), "their end")
    assert "220 ready" in ana.inside("demo", greet)


def test_the_gate_goes_through_the_callers_proxy(ana, world):
    ana.env["CORDON_BACKEND"] = "bubblewrap"
    proxy = {"https_proxy": "http://staff:p%40ss:word@proxy.test:3128", "NO_PROXY": "other.test"}
    (world / "tunnels").write_text("")
    ana.cordon("create", "demo", "--network=allowlist", "--allow=proxied.test", env=proxy)
    ana.cordon("net", "allow", "demo", "other.test")
    script = "for host in proxied other; do head -n1 </dev/tcp/$host.test/25; done; env"
    output = ana.inside("demo", script)
    assert output.count("220 ready") == 2 and "staff" not in output
    assert (world / "tunnels").read_text().split() == ["proxied.test:25"]
    assert "$https_proxy" in ana.refused("create", "x", env={"https_proxy": "socks5://proxy.test"})


@pytest.mark.usefixtures("no_daemon")
def test_doctor_tries_it_where_there_is_no_daemon(ana, world):
    del ana.env["CORDON_BACKEND"]
    rows = json.loads(ana.cordon("doctor", "--json", env=NO_BUS, status=None).stdout)
    results = {row["check"]: row["result"] for row in rows}
    assert results["backend-systemd"] == "absent" and results["polkit"] == "unneeded"
    for check in ("bus", "workspace", "seccomp", "nftables", "dns", "connection"):
        assert results[check] == "ok", rows
