import contextlib
import fcntl
import itertools
import os
import pty
import pwd
import random
import shutil
import signal
from operator import attrgetter
from pathlib import Path

import pytest

import accounts
import crashes
import engines
import internet
import selection
from harness import (
    BUS,
    DAEMON,
    ENGINES_PROGRAMS,
    HAS_CONTROLLERS,
    PATIENCE,
    User,
    host_without,
    journal,
    root,
    send_signal,
    set_policy,
    systemctl,
    wait_for,
)
from mcp_client import McpClient
from terminal import Terminal

uids = itertools.count(max(2000, *(u.pw_uid + 1 for u in pwd.getpwall() if u.pw_uid < 60000)))


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=40, help="of the seeded random tests")
    parser.addoption("--seed", type=int, default=1)
    parser.addoption("--part", default="1/1", help="of the files, as in 2/4")
    parser.addoption("--backend", choices=selection.BACKENDS, help="that every user chooses")
    parser.addoption("--share", type=int, default=1, help="one in so many of the shared tests")


def pytest_collection_modifyitems(config, items):
    backend, share = config.getoption("backend"), config.getoption("share")
    applies = {item: selection.applies(item, backend, share) for item in items}
    config.hook.pytest_deselected(items=[item for item in items if not applies[item]])
    items[:] = filter(applies.get, items)
    part, count = map(int, config.getoption("part").split("/"))
    # A far back end's tests are nearly all in two files.
    group = attrgetter("originalname" if backend in selection.FAR else "path")
    groups = sorted(set(map(group, items)))[part - 1 :: count]
    items[:] = [item for item in items if group(item) in groups]


def pytest_configure():
    if not Path("/src/tests/system").exists():
        pytest.exit("these tests change the machine; run them with tests/run", returncode=2)


@pytest.fixture(autouse=True)
def no_test_hangs():
    def give_up(*_):
        raise TimeoutError("the test hangs")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, PATIENCE * (6 if HAS_CONTROLLERS else 2), 5)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)


@pytest.fixture(autouse=True)
def no_image_is_left():
    """Images belong to the whole host, so one that stayed would change the tests that follow."""
    images = Path("/var/lib/cordon/images")
    before = set(images.glob("*")) | {images / "small"}
    yield
    assert set(images.glob("*")) <= before


@pytest.fixture
def rounds(request, no_test_hangs):
    """Yields a random generator for each round, and gives each its own time."""
    seed, count = request.config.getoption("seed"), request.config.getoption("rounds")

    def each():
        for number in range(count):
            signal.setitimer(signal.ITIMER_REAL, 2 * PATIENCE, 5)
            yield random.Random(f"{seed} {number}")

    return each()


@pytest.fixture(scope="session")
def latest_crashes():
    with crashes.watching() as latest:
        yield latest


@pytest.fixture(autouse=True)
def no_program_crashes(latest_crashes):
    yield
    assert latest_crashes() == [], root.run("journalctl", "-o", "cat", "-n", "200").stdout


@pytest.fixture
def chosen_backend(request):
    """That of the test's users. None leaves the choice to Cordon, or to the test."""
    backend = request.config.getoption("backend")
    return None if backend == DAEMON or selection.named_backend(request.node) else backend


def clear_up_after(user):
    try:
        for name in user.names():
            user.cordon("rm", "--yes", name)
        if user.own_state.exists():
            user.end_own_engine(signal.SIGTERM)
            wait_for(lambda: not user.programs(ENGINES_PROGRAMS), "the end of its programs")
            for log in user.own_state.glob("run/**/*output"):
                assert crashes.complaints(log.read_text(errors="replace").splitlines()) == []
    finally:
        if user.opensandbox:
            user.opensandbox.close()
        # podman leaves a process that holds the user's namespace.
        if user.own_state.exists() or (user.home / ".config/containers").exists():
            send_signal(user.programs(f"{ENGINES_PROGRAMS}|catatonit|podman.*"), signal.SIGKILL)


@pytest.fixture
def make_user(request, chosen_backend):
    """Each test has new users, or at least new homes, so it meets no earlier one's files."""

    def add(flags, name):
        # Parts may share a host.
        part, count = map(int, request.config.getoption("part").split("/"))
        uid = next(uid for uid in uids if uid % count == part - 1)
        name = name or f"user{uid}"
        number = () if "--system" in flags else ("--uid", str(uid))
        root.run("/usr/sbin/useradd", "--create-home", "--shell=/bin/bash", *number, *flags, name)
        return User(name)

    def make(*flags, name=None, keep=False):
        engine = chosen_backend or selection.named_backend(request.node)
        if engine in engines.CONTAINERS and not (flags or name or keep or HAS_CONTROLLERS):
            user = cleanup.enter_context(accounts.lent(engine, lambda: add((), None)))
        else:
            user = add(flags, name)
        if chosen_backend:
            engines.choose(user, chosen_backend)
        if not keep:
            cleanup.callback(clear_up_after, user)
        return user

    with contextlib.ExitStack() as cleanup:
        yield make


@pytest.fixture
def ana(make_user):
    return make_user()


@pytest.fixture
def bob(make_user):
    return make_user()


@pytest.fixture
def demo(ana):
    """The name of a running workspace of ana's, around ~/project."""
    ana.sandbox("demo")
    return "demo"


@pytest.fixture
def repository(ana):
    """ana's ~/project as a git repository with one commit."""
    ana.sh("git config --global user.name 'Ana \"A\\B'; git config --global user.email ana@a.test")
    ana.sh("git init -qb main; echo one >file; git add file; git commit -qm first")
    return ana.home / "project"


@pytest.fixture
def policy():
    yield set_policy
    set_policy("")


@pytest.fixture
def no_daemon():
    """A client with NO_BUS then finds none installed. Others still reach the one that runs."""
    root.cordon("ls")
    with host_without(f"/usr/share/dbus-1/system-services/{BUS}.service"):
        yield


@pytest.fixture
def polkit_rule():
    path = Path("/etc/polkit-1/rules.d/10-tests.rules")

    def install(text):
        path.write_text(text)
        systemctl("restart", "polkit")

    yield install
    path.unlink(missing_ok=True)
    systemctl("reset-failed", "polkit")
    systemctl("restart", "polkit")


@pytest.fixture
def host_mount():
    targets = []

    def mount(*argv):
        root.run("mount", *argv)
        targets.append(argv[-1])

    yield mount
    for target in reversed(targets):
        root.run("umount", target)


@pytest.fixture
def at_terminal():
    """Runs cordon with a terminal, types a line, and gives the exit status and the screen."""

    def run(user, line, *argv):
        master, terminal = pty.openpty()
        os.write(master, line.encode() + b"\n")
        result = user.cordon(*argv, stdin=terminal, stderr=terminal, status=None)
        os.close(terminal)
        screen = b""
        try:
            while chunk := os.read(master, 4096):
                screen += chunk
        except OSError:
            os.close(master)
        return result.returncode, screen.decode()

    return run


@pytest.fixture
def terminal(ana):
    """Opens terminals for ana."""
    with contextlib.ExitStack() as cleanup:
        yield lambda *argv, **options: cleanup.enter_context(
            contextlib.closing(Terminal(ana, *argv, **options))
        )


@pytest.fixture
def connect(ana):
    """Connects MCP clients of ana's to workspaces."""
    with contextlib.ExitStack() as cleanup:
        yield lambda *names, **options: cleanup.enter_context(
            contextlib.closing(McpClient(ana, "mcp", *names, **options))
        )


@pytest.fixture(scope="session")
def small_image():
    """The name of an imported image of Debian with sudo."""
    # Parts may share a host.
    with open("/run/small-image.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if "small" not in root.cordon("image", "ls").stdout:
            root.cordon("image", "import", "small", "/src/images/small.tar")
    return "small"


@pytest.fixture(scope="session")
def oci_layout():
    """The same as an OCI layout, with a PATH and a variable."""
    layout = Path("/srv/layout")
    script = f"""umoci init --layout {layout}; umoci new --image {layout}:small
        umoci raw add-layer --image {layout}:small /src/images/small.tar
        umoci config --image {layout}:small --config.env PATH=/opt/bin:/usr/bin \
            --config.env FLAVOUR=oci
        chmod -R a+rX {layout}"""
    if not layout.exists():
        root.run("sh", "-ec", script)
    return layout


@pytest.fixture
def small_disk(host_mount):
    """Mounts a file system of 8 MiB on a folder."""

    def mount(folder):
        folder.mkdir(exist_ok=True)
        host_mount(
            "-t", "tmpfs", "-o", f"size=8m,uid={folder.stat().st_uid},mode=755", "small", folder
        )

    return mount


@pytest.fixture
def host_server(ana):
    """The port of a web server on the host's loopback."""
    argv = ("python3", "-u", "-m", "http.server", "--bind", "127.0.0.1", "0")
    with ana.spawn(*argv, cwd=ana.write("served/page", "from the host").parent) as server:
        yield int(server.stdout.readline().split(" port ")[1].split()[0])
        server.kill()


@pytest.fixture
def example(ana):
    """The example that quickstart runs, as ana's ~/project."""
    project = shutil.copytree("/src/docs/examples/web", ana.home / "project")
    root.run("chown", "-R", f"{ana.name}:", project)
    return project


@pytest.fixture(scope="module")
def world():
    """The mock internet, with its CA trusted."""
    with internet.running() as running:
        yield running


@pytest.fixture
def network_policy(world, chosen_backend):
    """Has Cordon trust the mock internet's CA. On the daemon, it gives a function that sets the
    rest of the administrator's network section."""

    def set_section(section=""):
        set_policy(f"network: {{extra-cas: [{world}/ca.pem], {section}}}")

    if chosen_backend:
        with internet.trusted():
            yield None
    else:
        set_section()
        yield set_section
        set_policy("")


@pytest.fixture(scope="session", autouse=True)
def no_unit_complains():
    wait_for(lambda: root.cordon("ls", status=None).returncode == 0, "the daemon")
    yield
    # Filtered here: journalctl takes minutes to match a pattern against hundreds of units.
    lines = [
        str(entry["MESSAGE"])
        for entry in journal("-b")
        if entry.get("UNIT", entry.get("_SYSTEMD_UNIT", "")).startswith("cordon")
    ]
    assert lines
    assert crashes.complaints(lines) == []


@pytest.fixture
def ssh_agent(ana):
    path = str(ana.home / "agent.sock")
    ana.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "dummy-key", "-f", "key")
    with ana.spawn("ssh-agent", "-D", "-a", path) as agent:
        agent.stdout.readline()
        ana.run("ssh-add", "key", env={"SSH_AUTH_SOCK": path})
        yield {"SSH_AUTH_SOCK": path}
        agent.kill()
