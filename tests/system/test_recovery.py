"""What survives the daemon's death, a keeper's, and a reboot."""

import os
import shutil
from pathlib import Path

import pytest

from harness import User, journal, processes, root, systemctl, unit_property, wait_for

STATE = Path("/var/lib/cordon/workspaces")
SERVED = """
    workspace:
      service-command: exec sleep 7040
      health-check: test ! -e /tmp/down
      health-interval: 0.2
    """


@pytest.mark.needs("files")
def test_workspaces_and_commands_survive_kill_9(ana):
    ana.sandbox("demo", SERVED)
    before = ana.wait_for_health("demo", "healthy")
    service = wait_for(lambda: processes("^sleep 7040"), "the service")
    with ana.start_command("demo", "echo ready; read line; echo got $line; exit 5") as client:
        ana.kill_engine()
        ana.stop_engine()
        assert (client.communicate("this\n")[0], client.returncode) == ("got this\n", 5)
    assert unit_property("cordond", "ActiveState") != "active" or not ana.on_daemon

    after = ana.status("demo")
    for key in ("id", "state", "health", "service", "spec", "boundary"):
        assert after[key] == before[key]
    assert processes("^sleep 7040") == service
    ana.inside("demo", "touch /tmp/down")
    ana.wait_for_health("demo", "unhealthy")


@pytest.mark.parametrize("daemon", ["running", "down"])
@pytest.mark.needs("files")
def test_a_killed_keeper_fails_the_workspace(ana, daemon):
    ana.sandbox("demo", SERVED)
    status, keeper = ana.status("demo"), ana.keeper_pid("demo")
    with ana.start_command("demo", "echo ready; sleep 600") as client:
        if daemon == "down":
            ana.stop_engine()
        os.kill(keeper, 9)
        assert client.wait(timeout=60) == 125
    failed = ana.wait_for_status("demo", lambda status: status["state"] == "failed", "failed")
    assert "killed" in failed["error"]
    wait_for(lambda: status["id"] not in systemctl("list-units", "--all", "cordon*"), "no unit")
    assert processes("^sleep 7040") == []
    ana.restart_engine()
    assert ana.status("demo")["state"] == "failed"
    ana.cordon("start", "demo")
    ana.wait_for_health("demo", "healthy")


@pytest.mark.daemon
def test_systemctl_stop_is_a_stop(ana, demo):
    status = ana.status(demo)
    systemctl("stop", status["unit"])
    wait_for(lambda: status["id"] not in systemctl("list-units", "--all", "cordon*"), "no unit")
    assert ana.status(demo)["state"] == "stopped"


@pytest.mark.daemon
def test_systemd_reloading_changes_nothing(ana):
    ana.sandbox("demo", SERVED)
    service = wait_for(lambda: processes("^sleep 7040"), "the service")
    systemctl("daemon-reexec")
    assert processes("^sleep 7040") == service
    os.kill(int(service[0]), 9)
    ana.wait_for_status("demo", lambda status: status["service"]["restarts"] == 1, "a restart")


@pytest.mark.parametrize(
    "damage, reported",
    [
        (lambda text: text[:40], "damaged"),
        (lambda text: text.replace("uint32 1>", "uint32 99>", 1), "newer"),
    ],
    ids=["cut short", "newer"],
)
@pytest.mark.daemon
def test_an_unreadable_record_is_left_alone(ana, demo, damage, reported):
    ana.cordon("create", "other")
    ana.cordon("stop", "other")
    record = STATE / ana.status("other")["id"] / "record"
    whole = record.read_text()
    record.write_text(damage(whole))
    systemctl("restart", "cordond")
    assert ana.names() == [demo]
    assert record.read_text() == damage(whole)
    said = [entry["MESSAGE"] for entry in journal("-u", "cordond")]
    assert any(str(record.parent) in line and reported in line for line in said)
    record.write_text(whole)
    systemctl("restart", "cordond")
    assert ana.names() == [demo, "other"]


def test_only_a_creation_that_was_cut_short_is_cleared_away(ana, demo):
    draft, saved = (ana.state / "workspaces" / id for id in ("0123456789ab.new", "ba9876543210"))
    for folder in (draft, saved):
        folder.mkdir()
        (folder / "record.backup").write_text("text")
        shutil.chown(folder, folder.parent.stat().st_uid)
    ana.restart_engine()
    assert not draft.exists() and (saved / "record.backup").read_text() == "text"
    root.run("rm", "-r", saved)


def test_a_removal_that_was_cut_short_is_finished(ana, demo):
    folder = ana.state / "workspaces" / ana.status(demo)["id"]
    ana.stop_engine()
    (folder / "record").rename(folder / "record.removed")
    assert ana.names() == []
    wait_for(lambda: not folder.exists(), "the removal")
    assert folder.name not in systemctl("list-units", "--all", "cordon*")


def test_a_secret_and_a_volume_that_a_kill_left_half_done_are_cleared_away(ana):
    secrets, volumes = (ana.state / kind / str(ana.uid) for kind in ("secrets", "volumes"))
    ana.cordon("secret", "set", "half", input="value")
    [half] = secrets.iterdir()
    ana.cordon("secret", "set", "whole", input="value")
    for name in ("half", "whole"):
        ana.cordon("volume", "create", name)
        (volumes / name / "file").touch()
        root.run("chown", "-R", f"{ana.name}:", volumes / name)
    (half / "record").unlink()
    (volumes / "half").rename(volumes / ".removed-1")
    ana.stop_engine()
    assert ana.cordon("secret", "ls").stdout.split() == ["whole"] and not half.exists()
    wait_for(lambda: not (volumes / ".removed-1").exists(), "the volume's deletion")
    assert (volumes / "whole/file").exists()


@pytest.mark.daemon
def test_a_full_state_disk_loses_nothing(ana, host_mount):
    systemctl("stop", "cordond")
    STATE.mkdir(exist_ok=True)
    host_mount("-t", "tmpfs", "-o", "size=1M,mode=700", "tmpfs", STATE)
    try:
        ana.cordon("create", "demo", "--env=A=old")
        root.run("cp", "/dev/zero", STATE / "filler", status=1)
        assert "No space left" in ana.refused("create", "other")
        assert "No space left" in ana.refused("create", "demo", "--env=A=new", "--force")
        systemctl("restart", "cordond")
        assert ana.names() == ["demo"] and ana.inside("demo", "echo $A") == "old\n"
        ana.cordon("rm", "--yes", "demo")
        assert os.listdir(STATE) == ["filler"]
    finally:
        systemctl("stop", "cordond")


@pytest.mark.needs("files")
def test_conflicting_calls_take_turns(ana, demo):
    verbs = ["stop", "start", "restart"] * 6
    clients = [ana.spawn("cordon", verb, demo) for verb in verbs]
    clients += [ana.spawn("cordon", "create", "twin") for _ in range(6)]
    statuses = [(client.communicate(), client.returncode)[1] for client in clients]
    assert statuses[: len(verbs)] == [0] * len(verbs)
    assert sorted(statuses[len(verbs) :]) == [0, 1, 1, 1, 1, 1]
    assert ana.inside(demo, "echo whole") == "whole\n"


@pytest.mark.daemon
def test_auto_starts_are_spread_out_and_wait_for_no_other(ana):
    names = ["a", "b", "c", "d"]
    for name in names:
        ana.cordon("create", name, "--auto-start", "--network=none")
        ana.cordon("stop", name)
    units = [ana.status(name)["unit"] for name in names]
    hang = Path(f"/run/systemd/system/{units[0]}.d")
    hang.mkdir()
    (hang / "hang.conf").write_text("[Service]\nExecStartPre=sleep 600\n")
    systemctl("daemon-reload")
    # As after a boot, with nobody logged in.
    systemctl("stop", "cordond")
    Path("/run/cordon/booted").unlink()
    systemctl("start", "cordond")
    for name in names[1:]:
        ana.wait_for_status(name, lambda status: status["state"] == "running", name)
    wait_for(lambda: unit_property(units[0], "SubState") == "start-pre", "the one that hangs")
    began = [int(unit_property(unit, "InactiveExitTimestampMonotonic")) for unit in units]
    assert max(began) - int(unit_property("cordond", "ExecMainStartTimestampMonotonic")) >= 1.5e6
    systemctl("kill", units[0])


@pytest.mark.before_reboot
@pytest.mark.daemon
def test_before_a_reboot(make_user):
    user = make_user(name="rebooted", keep=True)
    service = ["--service-command=echo >>~/boots; exec sleep 600", "--health-check=test -s ~/boots"]
    user.cordon("create", "auto", "--auto-start", "--volume=data:/data", *service)
    user.cordon("create", "broken", "--auto-start", "--mount", f"{user.mkdir('gone')}:/gone")
    user.cordon("create", "manual")
    user.inside("manual", "touch /tmp/left /var/tmp/left")
    user.inside("auto", "echo home >~/file; echo volume >/data/file")
    assert user.wait_for_health("auto", "healthy")
    shutil.rmtree(user.home / "gone")


@pytest.mark.after_reboot
@pytest.mark.daemon
def test_after_a_reboot():
    user = User("rebooted")
    assert unit_property("cordond-boot.service", "ExecMainStartTimestampMonotonic") != "0"
    user.wait_for_health("auto", "healthy")
    assert (
        user.inside("auto", "cat ~/file /data/file; wc -l <~clanker/boots") == "home\nvolume\n2\n"
    )
    user.wait_for_status("broken", lambda status: status["state"] == "failed", "the failure")
    assert user.status("manual")["state"] == "stopped"
    wait_for(lambda: not list(Path("/var/lib/cordon").rglob("left")), "the old /tmp to go")


WRITER = """
for name in a b; do
    runuser -u cut -- sh -c 'for n in $(seq 999)
    do cordon edit $0 --env "N=$n" --env "TWIN=$n"; done' $name &
done
runuser -u cut -- sh -c 'for n in $(seq 99); do cordon create c; cordon snapshot c
    cordon rm --yes c; done' &
until grep -q "'N': '[3-9]'" /var/lib/cordon/workspaces/*/record; do sleep 1; done
sleep 5
echo value | runuser -u cut -- cordon secret set late
echo b >/proc/sysrq-trigger
touch /still-on; sync
"""


@pytest.mark.before_power_cut
@pytest.mark.daemon
def test_before_a_power_cut(make_user):
    user = make_user(name="cut", keep=True)
    for name in "ab":
        user.cordon("create", name, "--network=none", "--env=N=0", "--env=TWIN=0")
        user.inside(name, "echo kept >~/file; sync")
        user.cordon("stop", name)
    assert user.names() == ["a", "b"]
    Path("/run/last-job").write_text(WRITER)


@pytest.mark.after_power_cut
@pytest.mark.daemon
def test_after_a_power_cut():
    user = User("cut")
    assert not Path("/still-on").exists() and user.names() in (["a", "b"], ["a", "b", "c"])
    values = [user.inside(name, "cat ~/file; echo $N $TWIN").split() for name in "ab"]
    assert all(word == "kept" and one == other for word, one, other in values)
    assert max(int(number) for _, number, _ in values) >= 2
    [key] = Path("/var/lib/cordon/secrets").glob(f"{user.uid}/*/key")
    assert root.run("systemd-creds", "decrypt", "--name=", key).stdout.split() == ["value"]
    user.cordon("create", "c", "--force")
    assert user.inside("c", "echo whole") == "whole\n"
    wait_for(lambda: len(os.listdir(STATE)) == 3, "what was half made or half removed to go")
