"""The modes internet and allowlist, against the mock internet."""

import base64
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import (
    BUS,
    POLICY_FILE,
    cgroup_of,
    events,
    kill_daemon,
    root,
    systemctl,
    unit_property,
    wait_for,
)
from internet import HOSTS_OWN
from internet.servers import KEY

pytestmark = [pytest.mark.needs("gate"), pytest.mark.usefixtures("network_policy")]

# curl's codes for a connection that was refused or reset, and not for a name or a flag.
CUT_OFF = r"curl: \((7|35|52|56)\)"
GREET = "exec 3<>/dev/tcp/%s/25 && read -r line <&3 && echo $line"
SSH = "ssh -i key -o StrictHostKeyChecking=no -o BatchMode=yes"


def allowlist(user, *rules):
    user.cordon("create", "demo", "--network=allowlist", *(f"--allow={rule}" for rule in rules))


def reaches(user, host):
    result = user.shell("demo", f"echo ran; {GREET % host}", status=None)
    assert result.stdout in ("ran\n", "ran\n220 ready\n")
    return result.returncode == 0


def net_log(user):
    root.run("journalctl", "--sync")
    lines = user.cordon("net", "log", "demo", "--json").stdout.splitlines()
    return [
        tuple(json.loads(line)[key] for key in ("host", "port", "verdict", "why", "rule"))
        for line in lines
    ]


def gate_of(user):
    return f"cordon-{user.status('demo')['id']}-gate.service"


@pytest.fixture
def git_and_ssh(world, ana):
    project = ana.project()
    ana.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", project / "key")
    script = f"""
        git init -q -b main source
        git -C source -c user.name=a -c user.email=a@b commit -q --allow-empty -m first
        git clone -q --bare source www/repo.git; git -C www/repo.git update-server-info
        mkdir -p /run/sshd; /usr/sbin/usermod -p '*' {ana.name}
        """
    root.run("sh", "-ec", script, cwd=world)
    options = ("-D", "-e", "-o", f"AuthorizedKeysFile={project}/key.pub", "-o", "UsePAM=no")
    with root.spawn("ip", "netns", "exec", "internet", "/usr/sbin/sshd", *options) as sshd:
        assert "listening" in sshd.stderr.readline()
        yield
        sshd.kill()


def test_every_program_reaches_an_allowed_host_and_no_other(ana, world, git_and_ssh):
    ana.sandbox("demo", "network: {allow: [allowed.test]}")
    python = "import urllib.request as web; print(web.urlopen('https://HOST/page').read().decode())"
    programs = {
        "curl -fsS https://HOST/page": "hello",
        "curl -fsS http://HOST/page": "hello",
        "git clone -q https://HOST/repo.git && git -C repo log --format=%s && rm -rf repo": "first",
        "node -e 'fetch(\"https://HOST/page\").then(r => r.text()).then(console.log)'": "hello",
        f'python3 -c "{python}"': "hello",
        f"{SSH} HOST echo hello": "hello",
        GREET % "HOST": "220 ready",
    }
    (world / "questions").write_text("")
    for script, answer in programs.items():
        assert ana.inside("demo", script.replace("HOST", "allowed.test")).strip() == answer
        refused = ana.shell("demo", script.replace("HOST", "other.test"), status=None)
        assert refused.returncode != 0 and "the network refused other.test" in refused.stderr
    assert set((world / "questions").read_text().split()) == {"allowed.test"}


@pytest.mark.both_kernels
@pytest.mark.vm_bubblewrap
def test_the_internet_is_open_and_the_local_network_closed(ana):
    ana.cordon("create", "demo")
    assert ana.status("demo")["boundary"]["network"] == "internet"
    for host in ("other.test", "six.test", "203.0.113.10", "2001:db8::20", "::ffff:203.0.113.10"):
        assert reaches(ana, host), host
    for host in ("10.9.0.10", "::ffff:10.9.0.10", "private.wild.test", "mapped.wild.test"):
        assert ana.sh(GREET % host) == "220 ready\n"
        assert not reaches(ana, host), host
    assert ("10.9.0.10", 25, "refused", "local", "") in net_log(ana)


def test_the_host_itself_is_closed(ana):
    ana.cordon("create", "demo")
    with socket.create_server(("::", 25), family=socket.AF_INET6, dualstack_ipv6=True) as server:
        for host in (HOSTS_OWN, "2001:db8::1", "own.wild.test", "loopback.wild.test", "127.0.0.1"):
            ana.sh(f"exec 3<>/dev/tcp/{host}/25")
            server.accept()[0].close()
            assert not reaches(ana, host), host
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
        ana.cordon("net", "allow", "demo", f"{HOSTS_OWN}:25")
        ana.inside("demo", f"exec 3<>/dev/tcp/{HOSTS_OWN}/25; echo opened >&3")
        server.settimeout(60)
        with server.accept()[0] as connection:
            assert connection.recv(100) == b"opened\n"

    with socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind("\0cordon-test")
        abstract.listen()
        script = (
            "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"\\0cordon-test\")'"
        )
        ana.run("sh", "-c", script)
        ana.denied("demo", script, "ConnectionRefusedError")


@pytest.mark.parametrize("rule", ["10.9.0.0/24", "10.9.0.10", "private.wild.test"])
def test_allow_opens_part_of_the_local_network(ana, rule):
    ana.cordon("create", "demo", "--network=internet", "--allow", rule)
    assert reaches(ana, "private.wild.test") and reaches(ana, "other.test")


@pytest.mark.parametrize(
    "rule, open_hosts",
    [
        ("wild.test", ["wild.test"]),
        ("*.wild.test", ["a.wild.test"]),
        (".wild.test:25", ["wild.test", "a.wild.test"]),
        (".wild.test:443", []),
        ("203.0.113.20", ["203.0.113.20"]),
        ("six.test", ["six.test"]),
    ],
)
def test_rules(ana, rule, open_hosts):
    allowlist(ana, rule)
    hosts = [
        "203.0.113.10",
        "203.0.113.20",
        "wild.test",
        "a.wild.test",
        "private.wild.test",
        "six.test",
    ]
    assert [host for host in hosts if reaches(ana, host)] == open_hosts


def test_an_empty_list_allows_nothing(ana):
    ana.sandbox("demo", "network: {allow: []}")
    assert ana.status("demo")["boundary"]["network"] == "allowlist"
    assert not reaches(ana, "allowed.test") and not reaches(ana, "203.0.113.10")


def test_a_name_in_the_request_must_be_the_one_that_gave_the_address(ana, world):
    allowlist(ana, "allowed.test", "other.test")
    assert (
        ana.inside("demo", "curl -fsS http://allowed.test/page http://203.0.113.10/page")
        == "hello\n" * 2
    )
    tricks = (
        "-H 'Host: same-address.test' http://allowed.test/page",
        "-H 'Host: other.test' http://allowed.test/page",
        "--request-target http://same-address.test/page http://allowed.test/",
        "-k --connect-to ::allowed.test: https://same-address.test/page",
    )
    ana.sh("; ".join(f"curl -sS {trick}" for trick in tricks))
    assert (world / "requests").read_text()
    (world / "requests").write_text("")
    for trick in tricks:
        ana.denied("demo", f"curl -fsS {trick}", CUT_OFF)
    assert (world / "requests").read_text() == ""
    assert ("same-address.test", 443, "refused", "unlisted", "") in net_log(ana)
    assert ("other.test", 80, "refused", "other-name", "") in net_log(ana)


DNS_PROBE = r"""
import socket, sys
kind, transport, server, name = sys.argv[1:]
labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
query = b"id\1\0\0\1" + bytes(6) + labels + bytes([0, 0, int(kind), 0, 1])
client = socket.socket(type=socket.SOCK_STREAM if transport == "tcp" else socket.SOCK_DGRAM)
client.connect((server, 53))
client.send(len(query).to_bytes(2, "big") * (transport == "tcp") + query)
reply = client.recv(1000)[2 * (transport == "tcp") :]
print(reply[3] & 15, reply[7], reply[-4:] if reply[7] else "")
"""


@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_dns_obeys_the_policy_whichever_server_is_asked(ana, world, transport):
    ana.write("project/ask.py", DNS_PROBE)
    ana.sandbox("demo", "network: {allow: [allowed.test, 203.0.113.53]}")
    (world / "questions").write_text("")
    ask = f"python3 ask.py %d {transport} 203.0.113.53 %s"
    assert ana.inside("demo", ask % (1, "ALLOWED.test")) == f"0 1 {bytes([203, 0, 113, 10])}\n"
    assert ana.inside("demo", ask % (16, "allowed.test")) == "0 1 b'text'\n"
    for name in ("secret-data.other.test", "secret.allowed.test"):
        assert ana.inside("demo", ask % (16, name)) == "3 0 \n"
    assert set((world / "questions").read_text().split()) == {"allowed.test"}


def test_answers_follow_the_hosts_own_set_up(ana):
    ana.cordon("create", "demo")
    where = "curl -fsS http://%s/address"
    assert ana.inside("demo", where % "allowed.test") == "203.0.113.10"
    assert ana.inside("demo", where % "unrouted.wild.test") == "203.0.113.10"
    files = {path: path.read_text() for path in (Path("/etc/hosts"), Path("/etc/resolv.conf"))}
    try:
        Path("/etc/hosts").write_text("203.0.113.20 in-hosts-file.test\n")
        Path("/etc/resolv.conf").write_text("nameserver 203.0.113.54\n")
        assert ana.inside("demo", where % "in-hosts-file.test") == "203.0.113.20"
        assert ana.inside("demo", where % "allowed.test") == "203.0.113.20"
    finally:
        for path, text in files.items():
            path.write_text(text)


def test_a_long_answer_comes_whole(ana):
    ana.write("project/ask.py", DNS_PROBE)
    ana.sandbox("demo")
    script = "getent ahostsv4 many.test | sort"
    assert len(ana.sh(script).splitlines()) == 300
    assert ana.inside("demo", script) == ana.sh(script)
    # For a program that never asks again over TCP, a datagram has as many as fit.
    assert ana.inside("demo", "python3 ask.py 1 udp 203.0.113.53 many.test").startswith("0 30 ")


@pytest.fixture
def resolver_file():
    """The host's resolv.conf, to change or replace."""
    path = Path("/etc/resolv.conf")
    before = path.read_text()
    yield path
    path.unlink()
    path.write_text(before)


def test_search_domains_apply_but_lead_past_no_deny_rule(ana, world, resolver_file):
    resolver_file.write_text("nameserver 203.0.113.53\nsearch absent.test office.test\n")
    ana.write("project/ask.py", DNS_PROBE)
    ana.sandbox("demo", "network: {allow: [db.prod]}")
    assert reaches(ana, "db.prod")
    assert ana.inside("demo", "python3 ask.py 16 udp 203.0.113.53 db.prod") == "0 1 b'text'\n"
    ana.cordon("net", "deny", "demo", ".office.test")
    (world / "questions").write_text("")
    assert not reaches(ana, "db.prod")
    assert set((world / "questions").read_text().split()) == {"db.prod", "db.prod.absent.test"}


@pytest.mark.daemon
def test_the_resolvers_file_may_link_into_mnt_as_on_wsl(ana, resolver_file, host_mount):
    host_mount("-t", "tmpfs", "-o", "mode=755", "wsl", "/mnt")
    root.write("/mnt/c/private")
    target = root.write("/mnt/wsl/resolv.conf", resolver_file.read_text())
    resolver_file.unlink()
    resolver_file.symlink_to(target)
    ana.cordon("create", "demo")
    where = "curl -fsS http://allowed.test/address"
    assert ana.inside("demo", where) == "203.0.113.10"
    root.write("/mnt/wsl/new", "nameserver 203.0.113.54\n").rename(target)
    assert ana.inside("demo", where) == "203.0.113.20"
    assert os.listdir(f"/proc/{unit_property(gate_of(ana), 'MainPID')}/root/mnt") == ["wsl"]


def test_answers_come_through_systemd_resolved(ana, resolver_file):
    resolver_file.unlink()
    resolver_file.symlink_to("../run/systemd/resolve/stub-resolv.conf")
    try:
        systemctl("start", "systemd-resolved")
        root.run("resolvectl", "dns", "out", "203.0.113.54")
        root.run("resolvectl", "domain", "out", "~test")
        ana.cordon("create", "demo")
        assert ana.inside("demo", "getent ahostsv4 allowed.test").startswith("203.0.113.20 ")
    finally:
        systemctl("stop", "systemd-resolved")


@pytest.mark.both_kernels
def test_other_udp_fails_at_once_and_loopback_is_untouched(ana):
    ana.cordon("create", "demo")
    for host in ("203.0.113.10", "2001:db8::10"):
        ana.sh(f"echo quic >/dev/udp/{host}/443")
        ana.denied("demo", f"echo quic >/dev/udp/{host}/443", "not permitted")
    assert ana.inside("demo", "echo local >/dev/udp/127.0.0.1/443 && echo sent") == "sent\n"


def test_streams_pass_whole_and_half_closed(ana):
    script = """
        import os, socket, threading
        data = os.urandom(20 << 20)
        server = socket.create_connection(("allowed.test", 25))
        def send():
            server.sendall(b"word")
            server.sendall(data)
            server.shutdown(socket.SHUT_WR)
        threading.Thread(target=send).start()
        print(server.makefile("rb").read() == b"220 ready\\nword" + data)
        lone = socket.create_connection(("allowed.test", 7))
        lone.send(b"ping")
        print(lone.recv(4))
        """
    ana.write("project/stream.py", script)
    ana.sandbox("demo", "network: {allow: [allowed.test]}")
    assert ana.inside("demo", "python3 stream.py") == "True\nb'ping'\n"
    ana.denied("demo", "exec 3<>/dev/tcp/allowed.test/26", "Connection refused")


def test_awkward_streams(ana):
    script = """
        import socket, threading, time
        def echoed(*steps):
            server = socket.create_connection(("allowed.test", 25))
            for data, flags in steps:
                server.send(data, flags)
                time.sleep(0.1)
            server.shutdown(socket.SHUT_WR)
            return server.makefile("rb").read()[10:]
        print(echoed((b"a\\n", 0), (b"!", socket.MSG_OOB), (b"b", 0)), echoed((b"GE", 0)))
        waiting = socket.create_connection(("allowed.test", 7))
        waiting.send(b"P")
        print(waiting.recv(1))

        # More slow readers than the gate has pipes for.
        data = [bytes([number]) * (6 << 20) for number in range(1, 13)]
        servers = [socket.create_connection(("allowed.test", 25)) for _ in data]
        for server, sent in zip(servers, data):
            threading.Thread(target=server.sendall, args=(sent * 4,)).start()
        time.sleep(1)
        echoes = [server.makefile("rb").read(10 + (24 << 20))[10:] for server in servers]
        print(echoes == [sent * 4 for sent in data])
        """
    ana.write("project/stream.py", script)
    ana.sandbox("demo", "network: {allow: [allowed.test]}")
    assert ana.inside("demo", "python3 stream.py") == "b'a\\nb' b'GE'\nb'P'\nTrue\n"


def test_the_gates_death_is_never_a_clean_end(ana):
    ana.cordon("create", "demo")
    with ana.start_command(
        "demo", f"{GREET % 'allowed.test'} >/dev/null; echo ready; cat <&3"
    ) as client:
        os.kill(ana.gate_pid("demo"), 9)
        assert client.wait(timeout=60) == 1 and "reset" in client.stderr.read()


@pytest.mark.daemon
def test_a_restarted_daemon_applies_new_deny_rules_to_ports_too(ana, host_server):
    ana.cordon("create", "demo", f"--host-port={host_server}")
    fetch = f"curl -fsS localhost:{host_server}/page"
    assert reaches(ana, "other.test") and ana.inside("demo", fetch) == "from the host"
    POLICY_FILE.write_text("network: {deny: [other.test, 127.0.0.0/8]}")
    systemctl("restart", "cordond")
    assert not reaches(ana, "other.test")
    ana.denied("demo", fetch, CUT_OFF)


@pytest.mark.daemon
def test_the_gate_starts_late_and_has_no_privilege(ana):
    ana.cordon("create", "demo")
    gate = gate_of(ana)
    assert unit_property(gate, "ActiveState") == "inactive"
    assert reaches(ana, "allowed.test")
    pid = unit_property(gate, "MainPID")
    status = dict(
        line.split(":\t")
        for line in Path(f"/proc/{pid}/status").read_text().splitlines()
        if ":\t" in line
    )
    assert int(status["Uid"].split()[0]) not in (0, ana.uid)
    assert (status["CapBnd"], status["NoNewPrivs"], status["Seccomp"]) == ("0" * 16, "1", "2")
    assert os.listdir(f"/proc/{pid}/root/home") == os.listdir(f"/proc/{pid}/root/srv") == []
    assert cgroup_of(gate).parent == cgroup_of(ana.status("demo")["slice"])


@pytest.mark.daemon
def test_a_killed_gate_or_daemon_opens_nothing_and_service_returns(ana):
    allowlist(ana, "allowed.test")
    gate = gate_of(ana)
    assert ana.sh(GREET % "203.0.113.20") == "220 ready\n"
    probe = f"({GREET % 'allowed.test'}) || echo down; ({GREET % '203.0.113.20'}) || echo closed"
    with ana.start_command(
        "demo", f"echo ready; while read; do {probe}; done", stderr=subprocess.DEVNULL
    ) as client:
        kill_daemon()
        systemctl("stop", "cordond")
        for _ in range(3):
            client.stdin.write("\n")
            client.stdin.flush()
            assert client.stdout.readline() + client.stdout.readline() == "220 ready\nclosed\n"
            os.kill(int(unit_property(gate, "MainPID")), 9)
            wait_for(lambda: unit_property(gate, "MainPID") == "0", "the gate's end")

        systemctl("stop", gate.replace(".service", ".socket"))
        assert client.communicate("\n")[0] == "down\nclosed\n"


def test_a_failed_exec_says_what_was_refused_and_how_to_allow_it(ana):
    allowlist(ana, "allowed.test:443")
    assert "cordon:" not in ana.shell("demo", "curl -s http://other.test; true").stderr
    message = ana.shell("demo", "curl -s http://other.test http://allowed.test", status=None).stderr
    commands = [
        line.partition("to allow it: ")[2] for line in message.splitlines() if "refused" in line
    ]
    assert commands == ["cordon net allow demo other.test", "cordon net allow demo allowed.test:80"]
    ana.run("sh", "-ec", "\n".join(commands))
    assert (
        ana.inside("demo", "curl -s http://other.test/page http://allowed.test/page")
        == "hello\n" * 2
    )


def test_a_gate_with_no_descriptor_left_does_not_keep_the_old_rules(ana):
    ana.cordon("create", "demo")
    assert reaches(ana, "other.test")
    gate = ana.gate_pid("demo")
    ids = {key: int(root.run("ps", "-o", f"{key}=", str(gate)).stdout) for key in ("uid", "gid")}
    argv = ("prlimit", f"--pid={gate}", "--nofile=3:")
    subprocess.run(argv, user=ids["uid"], group=ids["gid"], check=True)
    ana.cordon("net", "deny", "demo", "other.test")
    wait_for(lambda: ana.gate_pid("demo") != gate, "the gate's end")
    assert reaches(ana, "allowed.test") and not reaches(ana, "other.test")


def test_allow_and_deny_take_effect_at_once_and_last(ana):
    ana.cordon("create", "demo")
    hold = f"{GREET % 'other.test'} >/dev/null; echo ready; cat <&3"
    with ana.start_command("demo", hold) as denied, ana.start_command(
        "demo", hold.replace("other", "allowed")
    ) as kept:
        ana.cordon("net", "deny", "demo", "Other.Test")
        assert denied.wait(timeout=60) == 1 and "the deny rule other.test" in denied.stderr.read()
        assert kept.poll() is None
        kept.kill()
    ana.cordon("net", "allow", "demo", "10.9.0.10")
    ana.restart_engine()
    ana.cordon("restart", "demo")
    assert [reaches(ana, host) for host in ("other.test", "10.9.0.10", "allowed.test")] == [
        False,
        True,
        True,
    ]
    ana.denied("demo", "curl -sSk --connect-to ::203.0.113.20: https://other.test/", CUT_OFF)

    ana.cordon("stop", "demo")
    ana.cordon("net", "allow", "demo", "other.test")
    assert reaches(ana, "other.test")
    ana.cordon("net", "deny", "demo", ".wild.test")
    assert "the deny rule .wild.test" in ana.refused("net", "allow", "demo", "a.wild.test")
    assert "is a URL" in ana.refused("net", "allow", "demo", "https://a.test/")


def test_run_open_then_lock_down(ana):
    ana.sandbox("demo")
    work = "curl -fsS https://allowed.test/page 'http://[2001:db8::20]/page' http://other.test/page"
    with ana.spawn("cordon", "net", "log", "-f", "demo") as follower:
        assert ana.inside("demo", work) == "hello\n" * 3
        assert follower.stdout.readline().endswith(
            " allowed allowed.test:443: it is on the internet\n"
        )
        follower.kill()
    assert not reaches(ana, "10.9.0.10")
    assert len(net_log(ana)) == 4
    if ana.on_daemon:
        hosts = [
            each["CORDON_HOST"] for each in events(ana.status("demo")) if "CORDON_HOST" in each
        ]
        assert hosts == [entry[0] for entry in net_log(ana)]

    ana.sandbox("demo", ana.cordon("net", "suggest", "demo").stdout, None, "--force")
    assert ana.status("demo")["spec"]["network.allow"] == [
        "[2001:db8::20]:80",
        "allowed.test:443",
        "other.test:80",
    ]
    assert ana.inside("demo", work) == "hello\n" * 3
    assert not reaches(ana, "allowed.test")


def test_repeats_are_not_all_logged(ana):
    allowlist(ana)
    assert (
        ana.inside("demo", "for i in {1..300}; do getent hosts other.test; done; echo $?") == "2\n"
    )
    assert 1 <= len(net_log(ana)) < 30


def test_named_lists(ana):
    ana.write(".config/cordon/lists/mine", "\ufeff# mine\r\n\r\nAllowed.Test  # the one\r\n")
    site = root.write("/etc/cordon/lists/site", "other.test\n")
    try:
        shipped = [f"@{path.name}" for path in Path("/usr/share/cordon/lists").iterdir()]
        assert {"@github", "@google", "@opencode", "@npm", "@pypi"} <= set(shipped)
        allowlist(ana, "@mine", "@site", *shipped)
        assert (
            reaches(ana, "allowed.test")
            and reaches(ana, "other.test")
            and not reaches(ana, "wild.test")
        )
        assert "there is no list @absent" in ana.refused("net", "allow", "demo", "@absent")
        site.write_text("fine.test\nnot a host\n")
        assert "line 2 of the list @site" in ana.refused("restart", "demo")
    finally:
        site.unlink()


@pytest.mark.daemon
def test_the_administrators_rules(ana, network_policy):
    ana.cordon(
        "create", "demo", "--network=internet", "--allow=other.test", "--allow=203.0.113.0/24"
    )
    assert reaches(ana, "other.test") and not reaches(ana, "private.wild.test")
    network_policy("deny: [other.test, '203.0.113.10:25'], public-domains: [.wild.test]")
    assert not reaches(ana, "other.test") and not reaches(ana, "allowed.test")
    assert reaches(ana, "private.wild.test") and not reaches(ana, "own.wild.test")
    assert "the administrator's deny rule" in ana.refused("net", "allow", "demo", "other.test")
    assert "would lift the administrator's" in ana.refused("create", "around", "--network=host")


@pytest.mark.daemon
def test_a_proxy_as_the_only_way_out(ana, world, network_policy):
    login = root.write(world / "login", "staff:p@ss:word\n", 0o600)
    allowlist(ana, "proxied.test", "allowed.test", "other.test")
    assert not reaches(ana, "proxied.test")
    proxy = "proxy: {url: 'http://proxy.test:3128', no-proxy: [other.test], credentials-file: %s}"
    network_policy(proxy % login)
    (world / "tunnels").write_text("")
    assert ana.inside("demo", "curl -fsS https://proxied.test/address") == "192.0.2.10"
    assert [
        reaches(ana, host) for host in ("proxied.test", "allowed.test", "other.test", "wild.test")
    ] == [True, True, True, False]
    assert (world / "tunnels").read_text().split() == [
        "proxied.test:443",
        "proxied.test:25",
        "allowed.test:25",
    ]
    assert "p@ss" not in ana.cordon("status", "--json", "demo").stdout + ana.inside("demo", "env")
    # A name that only the proxy can resolve gets no address that a stack's member could have.
    assert ana.inside("demo", "getent ahostsv4 proxied.test").startswith("240.")

    network_policy(proxy % root.write(world / "wrong", "staff:wrong\n", 0o600))
    assert not reaches(ana, "allowed.test")


@pytest.fixture
def squid(world, network_policy):
    """The real Squid as the proxy, with the rules that it ships with, and a login."""
    folder = world / "squid"
    folder.mkdir(mode=0o755)
    shutil.chown(folder, "proxy")
    root.write(folder / "hosts", "192.0.2.10 proxied.test\n203.0.113.20 other.test\n")
    settings = f"""
        auth_param basic program /usr/lib/squid/basic_fake_auth
        acl staff proxy_auth REQUIRED
        hosts_file {folder}/hosts
        dns_nameservers 203.0.113.53
        visible_hostname proxy.test
        pid_filename none
        pinger_enable off
        access_log stdio:{folder}/access.log
        cache_log {folder}/cache.log
        shutdown_lifetime 0 seconds
        """
    stock = Path("/etc/squid/squid.conf").read_text().replace("http_port 3128", "http_port 3129")
    ours = stock.replace(
        "\nhttp_access deny all", "\nhttp_access allow staff\nhttp_access deny all"
    )
    argv = ("/usr/sbin/squid", "-N", "-d1", "-f", root.write(folder / "conf", settings + ours))
    with root.spawn("ip", "netns", "exec", "internet", *argv) as process:
        try:
            assert any("Accepting HTTP" in line for line in process.stderr)
            login = root.write(folder / "login", "staff:password\n", 0o600)
            network_policy(f"proxy: {{url: 'http://proxy.test:3129', credentials-file: {login}}}")
            yield folder / "access.log"
        finally:
            process.terminate()


@pytest.mark.daemon
def test_plain_http_passes_a_stock_squid(ana, world, squid):
    (world / "www/large").write_bytes(os.urandom(3 << 20))
    shutil.copy(world / "www/large", ana.project())
    ana.sandbox("demo", "network: {allow: [proxied.test, absent.test]}")
    script = """set -eo pipefail
        curl -fsS -w ' %{num_connects}\\n' {http,http,https}://proxied.test/address
        curl -fsS http://proxied.test/large | cmp - large
        curl -fsSI http://proxied.test/large | grep -i ^content-length
        curl -fsS -H 'x-api-key: KEY' --data-binary @large proxied.test/v1/echo | cmp - large
        """
    assert ana.inside("demo", script.replace("KEY", KEY)).splitlines() == [
        "192.0.2.10 1",
        "192.0.2.10 0",
        "192.0.2.10 1",
        f"Content-Length: {3 << 20}",
    ]

    # Only a connection's first request is inspected, and the proxy would serve any host.
    later = "curl -sS http://proxied.test/page --next -sS http://proxied.test/address "
    assert ana.inside("demo", later + "-H 'Host: other.test'") == "hello\n192.0.2.10"
    for flags in ("--request-target http://other.test/", "-X TRACE -H 'Max-Forwards: 0'"):
        assert "only ordinary requests" in ana.inside("demo", later + flags)
    failure = ana.inside("demo", "curl -sSi http://absent.test/")
    assert "the proxy did not fetch from http://absent.test:80: ERR_" in failure
    assert base64.b64encode(b"staff:passwo").decode() not in failure
    requests = squid.read_text()
    assert re.search("DENIED/403 .* CONNECT proxied.test:80", requests)
    assert "GET http://absent.test/ staff" in requests and "other.test" not in requests


def test_what_needs_approval_and_what_needs_a_gate(ana):
    ana.cordon("sandbox", "demo", ana.project("network: {allow: ['*.wild.test'], deny: [a.test]}"))
    project = ana.project(
        "network: {allow: [router.test, 10.0.0.0/8], publish: [auto], host-ports: [5432]}"
    )
    listed = [line.strip() for line in ana.refused("sandbox", "wide", project).splitlines()[1:-1]]
    assert listed == [
        "network.allow: router.test",
        "network.allow: 10.0.0.0/8",
        "network.publish: auto",
        "network.host-ports: 5432",
    ]
    assert "no effect" in ana.refused("create", "bad", "--network=none", "--allow=a.test")
    assert "no effect" in ana.refused("create", "bad", "--network=host", "--publish=3000")


@pytest.mark.daemon
def test_a_command_that_starts_as_the_gate_reports_leaves_the_gate_running(ana):
    allowlist(ana, "allowed.test")
    assert reaches(ana, "allowed.test")
    gate = unit_property(gate_of(ana), "MainPID")
    keeper = int(unit_property(ana.status("demo")["unit"], "MainPID"))
    path = ana.path_of("demo")
    script = f"echo ready; while read -r; do ({GREET % 'denied.test'}) 2>/dev/null; echo; done"
    with ana.start_command("demo", script) as client:
        for _ in range(10):
            # So that both wait for the keeper at once.
            os.kill(keeper, signal.SIGSTOP)
            call = ("call", BUS, path, f"{BUS}.Workspace", "Run", "sa{sv}", "true", "0")
            with ana.spawn("busctl", *call) as run:
                print(file=client.stdin, flush=True)
                assert client.stdout.readline() == "\n"
                time.sleep(0.1)
                os.kill(keeper, signal.SIGCONT)
                assert run.communicate()[0].startswith("ist 0 ")
        client.kill()
    assert reaches(ana, "allowed.test") and unit_property(gate_of(ana), "MainPID") == gate
