"""The administrator's file."""

import pytest

from harness import POLICY_FILE, ROOT, root, systemctl, unit_property, wait_for

pytestmark = pytest.mark.daemon


def test_ceilings(ana, policy):
    policy("ceilings: {workspace: {memory: 1G, cpus: 1}, user: {tasks: 500, workspaces: 1}}")
    assert "ceiling of 1G for a workspace" in ana.refused("create", "big", "--memory=2G")
    assert "ceiling of 500 for a user" in ana.refused("create", "big", "--tasks=501")
    ana.cordon("create", "first")
    assert ana.status("first")["limits"] == {"cpus": 1, "memory": 1 << 30, "tasks": 500}
    assert "ceiling for a user" in ana.refused("create", "second")
    policy("ceilings: {user: {tasks: 400}}")
    assert unit_property(f"cordon-u{ana.uid}.slice", "TasksMax") == "400"


def test_images(ana, policy):
    policy("allowed-images: []")
    assert "'host' is not an allowed image" in ana.refused("create", "demo")
    policy("default-image: absent")
    assert "no image 'absent'" in ana.refused("create", "demo")
    ana.cordon("create", "demo", "--image=host")


def test_a_bad_administrators_file_fails_closed(ana, demo, policy):
    policy("allowed-mount-roots: [~]")
    POLICY_FILE.write_text("allowed-mount-root: [/]\n")
    assert root.run("systemctl", "reload", "cordond", status=1)
    assert "outside the allowed" in ana.refused("create", "other", "--mount=/srv:/x")
    assert "only root" in ana.gdbus(ROOT, "Manager.Reload", status=1).stderr

    systemctl("restart", "cordond")
    message = ana.refused("create", "other")
    assert "cordond.yaml:1: unknown key" in message and "allowed-mount-roots" in message
    assert ana.inside(demo, "echo still works") == "still works\n"


ANNOUNCED_MOUNT = """
import ctypes
systemd, bus, error = ctypes.CDLL("libsystemd.so.0"), ctypes.c_void_p(), (ctypes.c_char_p * 3)()
systemd.sd_bus_open_system(ctypes.byref(bus))
target = bus, b"org.cordon.Cordon1", b"/org/cordon/Cordon1", b"org.cordon.Cordon1.Manager"
result = systemd.sd_bus_call_method(*target, b"ExpectWorkspace", error, None, b"sa{sv}", b"", 0)
input(f"{result >= 0}\\n")
spec = 1, b"mounts", b"a(sss)", 1, b"/var/log", b"/x", b"ro"
systemd.sd_bus_call_method(*target, b"CreateWorkspace", error, None, b"sa{sv}", b"demo", *spec)
print(error[1])
"""


def test_a_reload_binds_a_workspace_that_was_announced_before_it(ana, policy):
    policy("allowed-mount-roots: [/var/log]")
    with ana.spawn("python3", "-c", ANNOUNCED_MOUNT) as caller:
        assert caller.stdout.readline() == "True\n"
        policy("allowed-mount-roots: []")
        assert "outside the allowed mount roots" in caller.communicate("\n")[0]


@pytest.mark.no_controllers
def test_limits_that_the_host_cannot_enforce(ana, policy):
    policy("require-limits: true")
    message = ana.refused("create", "demo")
    assert (
        "cannot enforce the limits on cpus, memory, tasks" in message
        and "require-limits" in message
    )
    assert ana.names() == []
    wait_for(lambda: f"u{ana.uid}" not in systemctl("list-units", "--all", "cordon*"), "no unit")

    policy("require-limits: false")
    assert "not enforced" in ana.cordon("create", "demo").stderr
    assert "not enforced" in ana.cordon("status", "demo").stdout
    assert "not enforced" in ana.cordon("restart", "demo").stderr
    ana.cordon("stop", "demo")
    assert "not enforced" in ana.shell("demo", "true").stderr
    assert ana.shell("demo", "true").stderr == ""
