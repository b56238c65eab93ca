"""The guest, where the shared tests do not take it: over a plain stream, in a container with no
door, under rootless Docker, and with commands that attack it."""

import os
import random
import signal

import pytest

import engines
from harness import processes, root, wait_for

pytestmark = pytest.mark.own_backend

ECHO = """use IO::Socket::INET; $| = 1; $SIG{PIPE} = "IGNORE";
    my $s = IO::Socket::INET->new(LocalPort => 8000, Listen => 5, ReuseAddr => 1);
    print "ready\\n"; while (my $c = $s->accept) { local $/; print $c "got ";
    print $c scalar <$c>; close $c }"""
ASK = """import socket; c = socket.create_connection(("127.0.0.1", 18000))
c.sendall(b"it"); c.shutdown(socket.SHUT_WR); print(c.makefile().read())"""
HOLD = """import socket; c = socket.create_connection(("127.0.0.1", 18000))
assert c.recv(9); print("accepted", flush=True); c.settimeout(60); c.recv(9)"""
LIST_KEYS = r"""perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new($ENV{SSH_AUTH_SOCK});
    syswrite $s, "\0\0\0\1\13"; sysread $s, $a, 999; print $a =~ /dummy-key/g'"""


def choose(user, backend):
    user.env["CORDON_BACKEND"] = backend
    user.write(".config/cordon/config.yaml", f"workspace: {{image: {engines.IMAGE}}}")


def test_all_works_over_a_plain_stream(ana, bob, terminal, ssh_agent):
    engines.prepare_docker(ana)
    choose(ana, "docker")
    ana.env |= engines.REMOTE_DOCKER
    ana.write("notes/a", "copied")
    settings = "network: {publish: ['18000:8000']}\ncopy: [~/notes:n]"
    ana.sandbox("demo", settings, {"echo.pl": ECHO})
    assert ana.inside("demo", "cat ~/n/a; ls -A /tmp") == "copied"

    with ana.start_command("demo", "echo ready; perl -e 'print 7201 while 1'") as unread:
        noise = random.Random(1).randbytes(3 << 20)
        assert ana.shell("demo", "cat", input=noise, text=False).stdout == noise
        unread.stdout.close()
        assert unread.wait() == 128 + signal.SIGPIPE
    ana.shell("demo", "sleep 7202 & sleep 7202", "--timeout", "0.2", status=124)
    assert not processes("^sleep 7202")

    with ana.start_command("demo", "exec perl echo.pl") as server:
        assert ana.run("python3", "-c", ASK).stdout == "got it\n"
        assert "got" not in bob.run("python3", "-c", ASK, status=1).stdout
        with ana.spawn("python3", "-c", HOLD) as client:
            assert client.stdout.readline() == "accepted\n"
            ana.cordon("edit", "demo", "--unset=publish")
            assert "ConnectionResetError" in client.communicate()[1]
        server.terminate()
        assert server.wait() == 128 + signal.SIGTERM

    assert ana.cordon("shell", "-A", "demo", input=LIST_KEYS, env=ssh_agent).stdout == "dummy-key"
    screen = terminal()
    script = 'trap "stty size" WINCH; stty size; sleep 600 & wait; read a; echo "<$a>"; exit 5'
    screen.type(f"cordon exec demo -- bash -c '{script}'; echo status $?\n")
    screen.expect("24 80")
    screen.resize(50, 132)
    screen.expect("50 132")
    screen.type("typed\n")
    screen.expect(r"<typed>\s+status 5")


def test_a_container_with_no_door_is_masked_by_its_engine(ana):
    engines.prepare_docker(ana)
    choose(ana, "docker")
    # As where an administrator's policy keeps Docker's own filter on.
    script = '#!/bin/bash\nexec /usr/bin/docker "${@/*seccomp=unconfined/--label=a}"'
    ana.env["PATH"] = f"{ana.write('bin/docker', script, 0o755).parent}:/usr/bin"
    refusal = ana.sandbox("demo", "network: {mode: internet}", status=1).stderr
    assert "network.mode" in refusal and "cannot make a user namespace" in refusal
    settings = "workspace: {service-command: sleep 7205, restart: never}\n"
    settings += "sandbox: {on-start: echo up >/tmp/b}\nmounts: ['~/.local:/x:ro']"
    ana.sandbox("demo", settings, {"api/.env": "KEY=1"})
    assert ana.inside("demo", "cat api/.env; touch /run/a /tmp/a ~/a; id -u") == f"{ana.uid}\n"
    assert ana.inside("demo", "ls -A /x/state/cordon/engine") == ""
    ana.denied("demo", "echo >.cordon.yaml", "Read-only")
    with ana.start_command("demo", "echo ready; sleep 7203") as earlier:
        ana.sh("echo KEY=2 >new; mv new api/.env; echo KEY=3 >.env")
        assert ana.inside("demo", "cat .env api/.env /tmp/b") == "up\n"
        assert earlier.wait() == 128 + signal.SIGTERM and "new secret" in earlier.stderr.read()
    wait_for(lambda: processes("^sleep 7205"), "the service")
    advice = ana.shell("demo", "busctl", status=127).stderr
    assert advice.endswith("; choose an image that has it\n")
    os.kill(ana.keeper_pid("demo"), signal.SIGKILL)
    wait_for(lambda: not root.run("docker", "ps", "--all", "--quiet").stdout, "its removal")


def test_rootless_docker_can_write_the_project(ana):
    with engines.rootless_docker(ana):
        choose(ana, "docker")
        ana.project("network: {mode: internet}", {".env": "KEY=1"})
        result = ana.run_in("project", "id -u; touch made; grep -c KEY=1 .env || :", "--yes")
        assert result.stdout == f"{ana.uid}\n0\n"
        assert (ana.home / "project/made").stat().st_uid == ana.uid
        wait_for(lambda: not ana.programs("cordon-user-kee"), "the keeper's end")


@pytest.mark.parametrize("backend", ["bubblewrap", "podman"])
def test_a_command_can_neither_end_the_guest_nor_outlive_its_own_end(ana, backend):
    ana.env["CORDON_BACKEND"] = backend
    if backend == "podman":
        engines.prepare_podman(ana)
        choose(ana, backend)
    ana.sandbox("demo")
    keeper = ana.keeper_pid("demo")
    for process in ("1", "$PPID"):
        ana.denied("demo", f"cat /proc/{process}/environ", "Permission denied")
    assert ana.inside("demo", "kill -STOP 1 $PPID; kill 1 $PPID; echo on") == "on\n"
    script = "kill -9 1 -1; perl -e 'fork or setpgrp, exec qw(sleep 7204)'; echo on; exit 3"
    assert ana.shell("demo", script, status=3).stdout == "on\n"
    assert not processes("^sleep 7204") and ana.keeper_pid("demo") == keeper
    status = ana.inside("demo", "grep -E '^(Cap|NoNew|Seccomp:)' /proc/self/status").split()[1::2]
    assert status == ["0" * 16] * 5 + ["1", "2"]


@pytest.mark.parametrize("verb", ["adapt", "etc"])
def test_an_images_last_line_without_its_end_stays_a_line(ana, verb):
    etc = ana.write("etc/passwd", "app:x:7:7::/:/bin/sh").parent
    ana.write("etc/gitconfig", "[a]\nb = c")
    account, settings = "own:x:8:8::/:/bin/bash", "[d]\ne = f\n"
    arguments = {
        "adapt": [account, settings],
        "etc": ["", "/etc/passwd", account + "\n", "", "/etc/gitconfig", "", settings],
    }
    script = 'mount --bind "$0" /etc; /usr/libexec/cordon/cordon-guest "$@"'
    ana.run("unshare", "-rm", "sh", "-ec", script, etc, verb, *arguments[verb])
    assert sorted((etc / "passwd").read_text().split()) == ["app:x:7:7::/:/bin/sh", account]
    assert ana.run("git", "config", "-lf", etc / "gitconfig").stdout == "a.b=c\nd.e=f\n"
