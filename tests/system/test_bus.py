"""The D-Bus API, and who may call it."""

import contextlib
import itertools
import json
import re
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from harness import BUS, ROOT, processes, root, systemctl, unit_property

pytestmark = pytest.mark.daemon

XML = Path("/src/dbus/org.cordon.Cordon1.xml")
PROPERTIES = "org.freedesktop.DBus.Properties"
EXAMPLES = Path("/src/polkit/examples")


def members(node):
    def arguments(member):
        default = "out" if member.tag == "signal" else "in"
        return [
            (a.get("name"), a.get("type"), a.get("direction", default)) for a in member.iter("arg")
        ]

    def emits(*places):
        for place in places:
            for note in place.findall("annotation"):
                if note.get("name").endswith("EmitsChangedSignal"):
                    return note.get("value")
        return "true"

    return {
        (interface.get("name"), member.tag, member.get("name")): (
            member.get("type"),
            member.get("access"),
            arguments(member),
            member.tag == "property" and emits(member, interface),
        )
        for interface in node.iter("interface")
        if interface.get("name").startswith(BUS)
        for member in interface
        if member.tag != "annotation"
    }


def job_of(user, path):
    return user.call(path, PROPERTIES, "Get", "ss", f"{BUS}.Workspace", "Job")[0]["data"]


def rule(action, user, result):
    test = f'action.id == "{action}" && subject.user == "{user.name}"'
    return f"polkit.addRule(function (action, subject) {{ if ({test}) return '{result}'; }});"


def test_the_documented_xml_is_the_live_interface(ana, demo):
    workspace = ana.path_of(demo)
    live = {}
    for path in (ROOT, workspace, job_of(ana, workspace)):
        xml = ana.run("busctl", "introspect", "--xml-interface", BUS, path).stdout
        live |= members(ElementTree.fromstring(xml))
    assert live == members(ElementTree.parse(XML).getroot())
    undocumented = re.findall(
        r"(?<!-->)\n\s*(<(?:method|property|signal) .*)", re.sub(r"\n\n", "\n", XML.read_text())
    )
    assert undocumented == []


@pytest.mark.unsanitized("the unit has no system call filter there")
def test_the_daemon_is_activated_and_watched(ana):
    systemctl("stop", "cordond")
    assert ana.names() == []
    assert unit_property("cordond", "ActiveState") == "active"
    assert unit_property("cordond", "Type") == "notify"
    assert unit_property("cordond", "WatchdogUSec") == "3min"
    assert unit_property("cordond", "WatchdogTimestampMonotonic") != "0"
    systemctl("stop", "cordond")
    root.run("systemd-analyze", "security", "--threshold=25", "cordond")


def test_a_whole_life_with_busctl(ana):
    project = ana.project("", {"s": "echo set up"})
    spec = ["project", "s", project, "sandbox.setup", "s", "s", "limits.memory", "s", "1G"]
    [path] = ana.call(ROOT, "Manager", "CreateWorkspace", "sa{sv}", "demo", "3", *spec)
    job = job_of(ana, path)
    ana.call(job, "Job", "Wait")
    assert ana.call(job, "Job", "Read", "t", "0") == ["set up\n", 7, True]
    assert ana.call(ROOT, "Manager", "ListWorkspaces", "a{sv}", "0") == [
        [["demo", "running", "none", path]]
    ]

    ana.call(path, "Workspace", "Stop", "a{sv}", "0")
    code, output, duration = ana.call(
        path, "Workspace", "Run", "sa{sv}", "ls; echo e >&2; exit 4", "0"
    )
    assert (code, output) == (4, "s\ne\n") and duration > 0
    [job] = ana.call(path, "Workspace", "Remove", "a{sv}", "0")
    ana.call(job, "Job", "Wait")
    assert ana.call(job, PROPERTIES, "Get", "ss", f"{BUS}.Job", "State")[0]["data"] == "done"
    assert ana.names() == []


def test_run_is_bounded(ana):
    ana.sandbox("demo", "limits: {command-timeout: 2}")
    path = ana.path_of("demo")

    def run(command, *options):
        return ana.call(
            path, "Workspace", "Run", "sa{sv}", command, str(len(options) // 3), *options
        )[:2]

    assert run("echo started; setsid sleep 7030 & sleep 7030") == [124, "started\n"]
    assert processes("^sleep 7030") == []
    assert run("head -c 5000000 /dev/zero | tr '\\0' x; printf end") == [0, "x" * 29997 + "end"]
    assert run(r"printf 'abc\377\0'", "max-output", "u", "3") == [0, "c\ufffd\ufffd"]
    assert run("whoami; pwd", "agent", "b", "true", "cwd", "s", "/tmp") == [0, "clanker\n/tmp\n"]
    assert (
        "above limits.command-timeout"
        in ana.gdbus(path, "Workspace.Run", "true", "{'timeout': <3>}", status=1).stderr
    )


@pytest.mark.parametrize(
    "spec, error",
    [
        ("{'limits.memroy': <'1G'>}", "InvalidArgument: unknown key 'limits.memroy'"),
        ("{'limits.cpus': <-1>}", "InvalidArgument: limits.cpus"),
        ("{'limits.cpus': <nan>}", "InvalidArgument: limits.cpus"),
        ("{'mounts': <[(1, 2)]>}", "InvalidArgument: mounts"),
        ("{'env': <{1: 2}>}", "InvalidArgument: env"),
        ("{'project': <'relative'>}", "InvalidArgument: cannot mount relative"),
        ("{'workspace.image': <'ubuntu'>}", "NotSupported: workspace.image"),
        ("{'sandbox.sudo': <true>}", "Refused: sandbox.sudo"),
        ("{'user': <'nobody-at-all'>}", "NotFound: there is no user"),
        ("{'env': " + "<" * 30 + "1" + ">" * 30 + "}", "LimitExceeded"),
    ],
)
def test_bad_specs(ana, spec, error):
    assert (
        f"{BUS}.Error.{error}"
        in ana.gdbus(ROOT, "Manager.CreateWorkspace", "bad", spec, status=1).stderr
    )
    assert ana.names() == []


def test_unknown_options_and_other_descriptors_are_refused(ana, demo):
    path = ana.path_of(demo)
    assert (
        "unknown option 'now'"
        in ana.gdbus(path, "Workspace.Stop", "{'now': <true>}", status=1).stderr
    )
    assert "Error.Exists" in ana.gdbus(ROOT, "Manager.CreateWorkspace", demo, "{}", status=1).stderr
    call = f"gdbus call -y -d {BUS} -o {ROOT} -m {BUS}.Manager.Exec demo \"[b'true']\""
    call += " 0 1 2 7 1 {} 7<."
    assert "descriptor 4 is not a pipe" in ana.run("sh", "-c", call, status=1).stderr


@contextlib.contextmanager
def signals(user):
    with user.spawn("gdbus", "monitor", "--system", "--dest", BUS) as monitor:
        try:
            assert any("is owned by" in line for line in monitor.stdout)
            yield monitor.stdout
        finally:
            monitor.kill()


def test_a_state_that_was_read_is_followed_by_a_signal(ana, demo):
    """Otherwise a client's cache would keep it."""
    path = ana.path_of(demo)
    with signals(ana) as heard, ana.start_command(demo, "trap '' TERM; echo ready; sleep 600"):
        with ana.spawn("cordon", "restart", demo):
            ana.wait_for_status(demo, lambda status: status["state"] == "stopped", "the restart")
        ana.cordon("rm", "--yes", demo)
        lines = itertools.takewhile(lambda line: f"Removed (objectpath '{path}'" not in line, heard)
        assert re.findall(r"StateChanged \('(\w+)", "".join(lines))[:2] == ["stopped", "running"]


def test_a_workspace_that_could_not_be_made_is_announced_as_gone(ana, demo):
    with signals(ana) as heard:
        assert (
            "does not exist"
            in ana.gdbus(
                ROOT,
                "Manager.CreateWorkspace",
                "bad",
                f"{{'project': <'{ana.home}/none'>}}",
                status=1,
            ).stderr
        )
        ana.cordon("stop", demo)
        lines = itertools.takewhile(lambda line: "StateChanged" not in line, heard)
        assert re.search(r"InterfacesRemoved .*/workspace/", "".join(lines))


def test_a_ping_needs_no_right_to_its_path(ana, bob, demo):
    assert bob.gdbus(ana.path_of(demo), "org.freedesktop.DBus.Peer.Ping").stdout == "()\n"


def test_another_users_workspace(ana, bob, demo, polkit_rule):
    path = ana.path_of(demo)
    job = job_of(ana, path)
    assert "no workspace 'demo'" in bob.refused("status", demo)
    for name in (f"{ana.name}/demo", f"{ana.name}/absent"):
        assert "org.cordon.manage-others" in bob.refused("status", name)
        assert "manage-others" in bob.cordon("exec", name, "--", "true", status=125).stderr
    assert "manage-others" in bob.refused("create", "planted", "--user", ana.name)
    for target, *call in (
        (path, "Workspace.Run", "id", "{}"),
        (path, "Workspace.Remove", "{}"),
        (path, "Workspace.ReadLog", "{}"),
        (path, f"{PROPERTIES}.GetAll", f"{BUS}.Workspace"),
        (path, f"{PROPERTIES}.Get", f"{BUS}.Workspace", "Spec"),
        (job, "Job.Read", "0"),
    ):
        assert f"{BUS}.Error.NotAuthorized" in bob.gdbus(target, *call, status=1).stderr
    assert path in ana.run("busctl", "tree", "--list", BUS).stdout
    assert path not in bob.run("busctl", "tree", "--list", BUS).stdout
    assert bob.call(ROOT, "org.freedesktop.DBus.ObjectManager", "GetManagedObjects") == [{}]

    bob.cordon("create", demo)
    assert bob.path_of(demo) != path
    polkit_rule(rule("org.cordon.manage-others", bob, "yes"))
    assert bob.inside(f"{ana.name}/demo", "whoami") == f"{ana.name}\n"


def test_broadcasts_and_units_carry_no_text(ana, bob):
    bob.names()
    with bob.spawn("gdbus", "monitor", "-y", "-d", BUS) as monitor:
        assert "Monitoring" in monitor.stdout.readline() and "owned" in monitor.stdout.readline()
        flags = [
            "--env=A=private",
            "--service-command=sleep 600 # private",
            "--health-check=echo private",
        ]
        ana.cordon("create", "private", *flags)
        status = ana.wait_for_health("private", "healthy")
        units = bob.run(
            "systemctl", "show", status["unit"], status["service_unit"], status["slice"]
        ).stdout
        ana.cordon("rm", "--yes", "private")
        heard = ""
        while f"InterfacesRemoved (objectpath '{ROOT}/workspace/{status['id']}'" not in heard:
            heard += monitor.stdout.readline()
        monitor.kill()
    assert "InterfacesAdded" in heard and "StateChanged ('running',)" in heard
    assert "private" not in heard and ana.name not in heard
    assert status["id"] in units and "private" not in units.replace("KeyringMode=private", "")


def test_polkit_rules(ana, bob, demo, polkit_rule):
    rules = rule("org.cordon.create", ana, "no") + rule("org.cordon.auto-start", bob, "no")
    polkit_rule(rules + (EXAMPLES / "50-cordon-no-host-network.rules").read_text())
    assert "not authorized for org.cordon.create" in ana.refused("create", "denied")
    assert "org.cordon.host-network" in bob.refused("create", "denied", "--network=host")
    assert "org.cordon.auto-start" in bob.refused("create", "denied", "--auto-start")
    bob.cordon("create", "allowed")
    assert "host-network" in bob.refused("create", "allowed", "--network=host", "--force")
    assert (ana.names(), bob.names()) == ([demo], ["allowed"])


def test_without_polkit_creation_is_denied_and_use_goes_on(ana, demo):
    systemctl("mask", "--runtime", "--now", "polkit")
    try:
        assert "not authorized" in ana.refused("create", "denied")
        ana.cordon("restart", demo)
        assert ana.inside(demo, "echo works") == "works\n"
    finally:
        systemctl("unmask", "--runtime", "polkit")


def test_a_system_account_needs_a_rule(make_user, polkit_rule):
    runner = make_user("--system", name="ci-runner")
    assert "system account" in runner.refused("create", "job")
    polkit_rule((EXAMPLES / "50-cordon-ci-runner.rules").read_text())
    runner.cordon("create", "job")
    assert runner.inside("job", "whoami") == "ci-runner\n"


@pytest.mark.parametrize("uid", [60578, 61184])
def test_a_dynamic_user_is_a_system_account(make_user, uid):
    user = make_user("--system", "--uid", str(uid))
    assert "system account" in user.refused("create", "job")


@pytest.mark.both_kernels
def test_a_command_that_holds_its_pipes_lock_stalls_nobody(ana, bob):
    hold = """
        import os, socket
        idle, other_end = socket.socketpair()
        open("holding", "w")
        os.write(1, b"x")
        os.splice(idle.fileno(), 1, 1)
        """
    script = ana.write("project/hold.py", hold)
    ana.sandbox("demo", "limits: {command-timeout: 5}")
    run = ("Workspace", "Run", "sa{sv}", "python3 hold.py", "0")
    assert ana.call(ana.path_of("demo"), *run)[0] == 124
    assert script.with_name("holding").exists() and bob.names() == []


def test_large_specs_stay_out_of_listings(ana):
    ana.cordon("create", "demo", "--env", "A=" + "x" * 60_000)
    listing = ana.gdbus(ROOT, "org.freedesktop.DBus.ObjectManager.GetManagedObjects").stdout
    assert "'demo'" in listing and len(listing) < 10_000


def test_a_burst_of_calls_waits_its_turn(ana, bob, demo):
    clients = [bob.spawn("cordon", "status", f"{ana.name}/demo") for _ in range(150)]
    ana.cordon("create", "meanwhile")
    assert all("password" in client.communicate()[1] for client in clients)


def test_the_summary_is_what_a_start_prints(ana):
    ana.sandbox("demo", "", {".env": "SECRET"})
    printed = ana.cordon("restart", "demo").stderr
    asked = ("get-property", BUS, ana.path_of("demo"), f"{BUS}.Workspace", "Summary")
    lines = json.loads(ana.run("busctl", "--json=short", *asked).stdout)["data"]
    assert lines[0].startswith("demo: ") and lines[-1].startswith("hidden: .env;")
    assert "\n  ".join(lines) in printed


EXPECTING = """
import ctypes, pathlib, sys, time
systemd, closed = ctypes.CDLL("libsystemd.so.0"), pathlib.Path(sys.argv[1])
first, second = ctypes.c_void_p(), ctypes.c_void_p()
for bus in first, second:
    systemd.sd_bus_open_system(ctypes.byref(bus))

def call(bus, method, text):
    target = b"org.cordon.Cordon1", b"/org/cordon/Cordon1", b"org.cordon.Cordon1.Manager"
    error = (ctypes.c_char_p * 3)()
    systemd.sd_bus_call_method(bus, *target, method, error, None, b"sa{sv}", text, 0)
    print((error[0] or b"done").decode().split(".")[-1])

for case in b"refused", b"other", b"late", b"second":
    closed.touch() if case == b"refused" else closed.unlink()
    call(first, b"ExpectWorkspace", b"")
    if case == b"second":
        call(first, b"CreateWorkspace", b"allowed")
    closed.touch()
    time.sleep(1.1 * (case == b"late"))
    call(second if case == b"other" else first, b"CreateWorkspace", case)
"""


def test_an_early_answer_of_polkits_serves_one_call_soon_on_one_connection(ana, polkit_rule):
    closed = f"/run/lock/closed-to-{ana.name}"
    polkit_rule(
        f"""polkit.addRule(function(action, subject) {{
            if (subject.user == '{ana.name}')
                return polkit.spawn(['sh', '-c', 'test -e {closed} && printf no || printf yes']);
        }});"""
    )
    said = ana.run("python3", "-c", EXPECTING, closed).stdout.split()
    no = "NotAuthorized"
    assert said == [no, no, "done", no, "done", no, "done", "done", no]
    assert ana.names() == ["allowed"]


def test_a_user_whom_polkit_denies_can_make_nothing(ana, bob, demo, polkit_rule):
    """Every method is tried, so a new one fails here until it has been given its place."""
    only_for_what_one_has = """PlanWorkspace GetWorkspace ListWorkspaces Exec ExecSession ReadEvents
        ListVolumes HasVolume RemoveVolume ListSecrets RemoveSecret ListImages RemoveImage
        DiffHeld ApplyHeld DiscardHeld""".split()
    samples = {"s": "'x'", "ay": "b'x'", "aay": "[b'x']", "as": "['x']", "a{sv}": "{}"}
    samples |= {"h": "0", "t": "0"}
    workspace = ana.path_of(demo)

    def errors(user, path):
        xml = root.run("busctl", "introspect", "--xml-interface", BUS, path).stdout
        for (interface, tag, name), member in members(ElementTree.fromstring(xml)).items():
            if tag == "method":
                given = [
                    "'/x'" if argument == "path" else samples[kind]
                    for argument, kind, direction in member[2]
                    if direction == "in"
                ]
                said = user.gdbus(path, f"{interface}.{name}", *given, status=None).stderr
                assert not said or f"{BUS}.Error." in said, (name, said)
                yield name, said

    def refused(user, path):
        return {name: "NotAuthorized" in said for name, said in errors(user, path)}

    polkit_rule(f"polkit.addRule(function(a, s) {{ if (s.user == '{bob.name}') return 'no'; }});")
    passed = [name for name, was in refused(bob, ROOT).items() if not was]
    assert sorted(passed) == sorted(only_for_what_one_has)
    assert all(refused(bob, workspace).values())
    assert all(refused(bob, job_of(ana, workspace)).values())
    assert list(Path("/var/lib/cordon").glob(f"*/{bob.uid}")) == []
    # The control. A shared image is an administrator's, and a reload is root's.
    assert [name for name, was in refused(ana, ROOT).items() if was] == ["ImportImage", "Reload"]
