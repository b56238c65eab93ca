"""The bus cuts off a connection that passes its limits. No caller can make the daemon do so."""

import pytest

from harness import BUS, ROOT, unit_property

CLIENT = f"""
import ctypes, sys
systemd = ctypes.CDLL("libsystemd.so.0")
bus = ctypes.c_void_p()
assert systemd.sd_bus_open_system(ctypes.byref(bus)) >= 0
def call(interface, member, *arguments):
    error = (ctypes.c_char_p * 3)()
    systemd.sd_bus_call_method(bus, b"{BUS}", b"{ROOT}", interface, member, error, None, *arguments)
    print(error[0] and error[0].decode(), len(error[1] or ""))
"""


@pytest.fixture(autouse=True)
def daemon_lives_on(ana):
    ana.cordon("ls")
    pid = unit_property("cordond", "MainPID")
    yield
    assert unit_property("cordond", "MainPID") == pid


def answer_to(user, call):
    name, size = user.run("python3", "-c", CLIENT + call).stdout.split()
    return name.rpartition(".")[2], int(size)


@pytest.mark.parametrize("arguments", ["b'Get', b'ss', b'', name", "b'GetAll', b's', name"])
def test_a_long_name_is_not_sent_back(ana, arguments):
    call = f"name = b'x' * 30_000_000; call(b'org.freedesktop.DBus.Properties', {arguments})"
    error, size = answer_to(ana, call)
    assert error == "LimitExceeded" and size < 1000


def test_a_call_brings_no_more_descriptors_than_a_command_needs(ana):
    call = f"call(b'{BUS}.Manager', b'ListWorkspaces', b'ah', COUNT, *[0] * COUNT)"
    assert answer_to(ana, call.replace("COUNT", "6"))[0] == "InvalidArgs"
    assert answer_to(ana, call.replace("COUNT", "7"))[0] == "AccessDenied"


def test_a_listing_that_is_too_large_is_refused(ana, bob):
    listing = (ROOT, "org.freedesktop.DBus.ObjectManager.GetManagedObjects")
    far = "/".join(7 * [250 * "x"])
    mounts = [word for n in range(256) for word in (f"/etc/{far}/{n}", f"/opt/{n}")]
    spec = ("1", "toolchain-mounts", "a(ss)", "256", *mounts)
    for number in range(80):
        ana.call(ROOT, "Manager", "CreateWorkspace", "sa{sv}", f"w{number}", *spec)
    assert len(ana.status("w0")["warnings"]) >= 256
    assert "ListWorkspaces" in ana.gdbus(*listing, status=1).stderr
    bob.cordon("create", "own")
    assert "'own'" in bob.gdbus(*listing).stdout
