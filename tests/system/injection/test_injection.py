"""Seeded faults, each during one operation. After each, nothing is lost, leaked or left open."""

import contextlib
import json
import platform
import re
import signal
import subprocess
from collections import Counter

import pytest

import injector
from harness import PATIENCE, root, systemctl, wait_for
from injector import Fault, Tracer
from operations import OPERATIONS
from scene import LEAK, Scene, explaining, names_cause

pytestmark = [
    pytest.mark.injects,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="strike.c knows only x86-64"),
]

FULL_DISK = "the disk is full"
# Each comes once, and then by its weight.
KINDS = {"a call fails": 300, "a kill": 70, FULL_DISK: 20} | dict(zip(injector.RESTARTS, (5, 3, 1)))
# Each of these went wrong once. Every such call of the operation fails in turn.
MENDED = [
    ("execute", "cordon-scanner", "statx"),  # A secret stayed readable.
    ("copy_out", "cordon-scanner", "faccessat2"),  # A protected file was emptied on the host.
    ("execute", "cordon-keeper", "sendto"),  # A connection hung.
    ("execute", "cordon-guest", "signalfd4"),  # A command's end was never seen.
    ("snapshot", "cordon-keeper", "write"),  # The workspace stayed frozen.
    ("list_volumes", "cordond", "getdents64"),  # There seemed to be none.
    ("list_volumes", "cordon-engine", "signalfd4"),  # The call hung.
    ("explain", "cordond", "sendmsg"),  # A refusal was never sent.
    ("show_log", "cordond", "pidfd_open"),  # A child was never reaped.
]
# Those that delete an engine's files.
CLEANERS = ("cordond", "cordon-enter", "cordon-engine")


TAKE_NAME = """
import ctypes, sys
systemd, bus, name = ctypes.CDLL("libsystemd.so.0"), ctypes.c_void_p(), ctypes.c_char_p(b"")
while name.value.decode() != sys.argv[1]:
    assert systemd.sd_bus_open_system(ctypes.byref(bus)) >= 0
    assert systemd.sd_bus_get_unique_name(bus, ctypes.byref(name)) >= 0
input("taken\\n")
"""


class Trial:
    """One operation with one fault; or with none, to count the calls."""

    def __init__(self, scene, operation, fault=Fault("none"), free_blocks=0):
        self.scene, self.operation, self.fault = scene, operation, fault
        self.free_blocks = free_blocks
        self.struck = self.tracer = self.result = None

    def __str__(self):
        return f"{self.operation.__name__}, {self.fault}, struck: {self.struck}\n{self.result}"

    def attempt(self, *argv, **options):
        """Gives the result if it worked."""
        scene, fault = self.scene, self.fault
        with contextlib.ExitStack() as stack:
            if fault.kind == FULL_DISK:
                stack.enter_context(injector.filled(scene.user.state, self.free_blocks))
            else:
                self.tracer = Tracer(fault)
            if scene.probe in argv:
                scene.save_secret()
            client = stack.enter_context(scene.user.spawn(*argv, cwd=scene.project, **options))
            stack.callback(client.kill)
            if self.tracer:
                self.tracer.follow(client)
                self.struck = self.tracer.victim
            out, err = client.communicate(timeout=PATIENCE)
        self.result = result = subprocess.CompletedProcess(argv[:3], client.returncode, out, err)
        if fault.kind == FULL_DISK:
            self.struck = bool(re.search("No space left|journalctl -u cordon-encrypt", out + err))
        assert LEAK not in out
        if result.returncode != 0:
            assert self.struck and (fault.kind == "a kill" or names_cause(result))
        return result if result.returncode == 0 else None

    def run(self):
        signal.setitimer(signal.ITIMER_REAL, 2 * PATIENCE, 5)  # Each has its own time.
        with explaining(lambda: f"{self}\n{root.run('journalctl', '-n', '30').stdout}"):
            self.operation(self.scene, self.attempt)
            self.check()

    def check(self):
        # It may have been the launcher, which no systemd replaces.
        if self.struck and self.fault.program == "cordon-engine":
            self.scene.restart_if_launcher_is_gone()
        self.scene.check_use()
        if self.scene.usual:
            self.scene.check_leaks(self.fault.program in CLEANERS)


def survey(scene):
    """The calls that each operation's programs make."""
    counts = {}
    for operation in OPERATIONS.values():
        (trial := Trial(scene, operation)).run()
        if trial.tracer:
            counts[operation] = trial.tracer.counts()
    scene.take_as_usual()
    return counts


def choose_trial(scene, counts, kind, chance):
    operations = [each for each in counts if each.stores or kind != FULL_DISK]
    [operation] = chance.choices(operations, [each.weight for each in operations])
    if kind == FULL_DISK:
        return Trial(scene, operation, Fault(kind), chance.choice((0, 0, 0, 1, 2, 3)))
    return Trial(scene, operation, injector.choose(kind, counts[operation], chance))


@pytest.fixture
def scene(ana, world, host_mount):
    # It listens to systemd, which then announces each change of each unit.
    systemctl("stop", "systemd-logind")
    ana.stop_engine()
    ana.mkdir(ana.state)
    options = f"size=16m,mode=700,uid={ana.state.stat().st_uid}"
    host_mount("-t", "tmpfs", "-o", options, "state", ana.state)
    yield Scene(ana)
    for name in ana.names():
        ana.cordon("rm", "--yes", name)
    ana.wait_for_workers()
    ana.stop_engine()


def test_nothing_is_lost_leaked_or_left_open(scene, rounds, capsys):
    counts, struck = survey(scene), Counter()
    for name, program, call in MENDED:
        for nth in range(counts[OPERATIONS[name]][program, injector.NUMBERS[call]]):
            Trial(scene, OPERATIONS[name], Fault("a call fails", program, call, nth + 1)).run()
    kinds = [kind for kind in KINDS if scene.user.on_daemon or kind not in injector.RESTARTS]
    for chance in rounds:
        unseen = [kind for kind in kinds if not struck[kind]]
        [kind] = unseen[:1] or chance.choices(kinds, [KINDS[kind] for kind in kinds])
        trial = None
        while not (trial and trial.struck):
            trial = choose_trial(scene, counts, kind, chance)
            trial.run()
        struck[kind] += 1
    with capsys.disabled():
        print(f"\nFaults that struck: {dict(struck)}")


@pytest.mark.daemon
def test_a_throwaway_is_not_kept_for_whoever_has_its_callers_name_on_a_new_bus(ana):
    injector.restart("the bus restarts")
    # So that its name is not one of those that the machine's own services get after a restart.
    ana.run("python3", "-c", TAKE_NAME, ":1.20", input="\n")
    script = "echo ready; sleep 600"
    with ana.spawn("cordon", "run", "--", "sh", "-c", script, cwd=ana.mkdir("project")) as client:
        assert client.stdout.readline() == "ready\n"
        rows = json.loads(root.run("busctl", "list", "--unique", "--json=short").stdout)
        [name] = [row["name"] for row in rows if row["pid"] == client.pid]
        ana.stop_engine()
        client.kill()
    injector.restart("the bus restarts")
    with ana.spawn("python3", "-c", TAKE_NAME, name) as other:
        assert other.stdout.readline() == "taken\n"
        try:
            wait_for(lambda: ana.names() == [], "its removal")
        finally:
            other.kill()
