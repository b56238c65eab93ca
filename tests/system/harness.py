"""What the system tests share. They run as root in a test host, and use Cordon as other users."""

import contextlib
import json
import os
import pwd
import re
import signal
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

BUS = "org.cordon.Cordon1"
ROOT = "/org/cordon/Cordon1"
DAEMON = "systemd"
POLICY_FILE = Path("/etc/cordon/cordond.yaml")
NO_BUS = {"DBUS_SYSTEM_BUS_ADDRESS": "unix:path=/nonexistent"}
HAS_CONTROLLERS = subprocess.run(["systemd-detect-virt", "-q", "--container"]).returncode != 0

# As the kernel has their names, cut to 15 bytes.
ENGINES_PROGRAMS = "cordon-(engine|user-kee|guest|gate|scanner|launcher|socket)"
WORKERS = "cordon-(store|review|held)"

# Only a bound on hanging: the VM host is emulated, and no test measures time.
PATIENCE = 120


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        asked = time.monotonic()
        if result := condition():
            return result
        # A costly question leaves half of the CPU to what it waits for.
        time.sleep(min(max(time.monotonic() - asked, 0.02), 1))
    raise AssertionError(f"gave up waiting for {what}")


class User:
    def __init__(self, name):
        entry = pwd.getpwnam(name)
        self.name, self.uid, self.gid = name, entry.pw_uid, entry.pw_gid
        self.home = Path(entry.pw_dir)
        self.env = {}
        self.opensandbox = None  # A mock server of the user's own.
        # What the choice of a back end adds to the environment and to the personal settings.
        self.backend_env, self.backend_settings = {}, ""

    @property
    def backend(self):
        return (self.backend_env | self.env).get("CORDON_BACKEND", DAEMON)

    @property
    def on_daemon(self):
        return self.backend == DAEMON

    @property
    def cordons_processes(self):
        """Those that a command sees beside itself."""
        return ["cordon-init"] if self.on_daemon else ["cordon-guest", "cordon-command"]

    @property
    def own_state(self):
        return self.home / ".local/state/cordon/engine"

    @property
    def state(self):
        """The folder of the engine that serves this user. Both have the same layout."""
        return Path("/var/lib/cordon") if self.on_daemon else self.own_state

    @property
    def runtime(self):
        return Path("/run/cordon") if self.on_daemon else self.own_state / "run"

    def spawn(self, *argv, env=None, **options):
        for stream in ("stdin", "stdout", "stderr"):
            options.setdefault(stream, subprocess.PIPE)
        options.setdefault("cwd", self.home if self.home.exists() else "/")
        options.setdefault("text", True)
        return subprocess.Popen(
            argv,
            user=self.uid,
            group=self.gid,
            extra_groups=os.getgrouplist(self.name, self.gid),
            env={"PATH": "/usr/bin:/bin", "HOME": str(self.home), "LANG": "C.UTF-8"}
            | self.backend_env
            | self.env
            | (env or {}),
            **options,
        )

    def run(self, *argv, status=0, input=None, **options):
        """Fails unless the exit status is `status`; None accepts any."""
        with self.spawn(*argv, **options) as process:
            try:
                out, err = process.communicate(input, timeout=PATIENCE)
            finally:
                process.kill()
        assert status in (None, process.returncode), f"{argv}: {process.returncode}\n{out}{err}"
        return subprocess.CompletedProcess(argv, process.returncode, out, err)

    def cordon(self, *argv, **options):
        return self.run("cordon", *argv, **options)

    def refused(self, *argv, **options):
        """Gives the message of a verb that must fail."""
        return self.cordon(*argv, status=1, **options).stderr

    def shell(self, name, script, *flags, **options):
        return self.cordon("exec", "--raw", *flags, name, "--", "bash", "-c", script, **options)

    def inside(self, name, script, *flags):
        return self.shell(name, script, *flags).stdout

    def denied(self, name, script, cause, *flags):
        """Proves that the script ran and failed, and for that cause: a pattern of its stderr."""
        result = self.shell(name, f"echo ran; ! ( {script} )", *flags)
        assert result.stdout.startswith("ran\n")
        assert re.search(cause, result.stderr), f"{script}: {result.stderr}"
        return result.stderr

    def start_command(self, name, script, *flags, **options):
        """Gives the client of a script, once that has printed "ready"."""
        argv = ("cordon", "exec", "--raw", *flags, name, "--", "bash", "-c", script)
        process = self.spawn(*argv, **options)
        assert process.stdout.readline() == "ready\n"
        return process

    def sh(self, script, **options):
        """On the host, in ~/project."""
        return self.run("bash", "-ec", script, cwd=self.mkdir("project"), **options).stdout

    def run_in(self, folder, script, *flags, **options):
        argv = ("run", *flags, "--", "bash", "-ec", script)
        return self.cordon(*argv, cwd=self.mkdir(folder), **options)

    def explain(self, *argv, **options):
        return json.loads(self.cordon("explain", "--json", *argv, **options).stdout)

    def status(self, name):
        return json.loads(self.cordon("status", "--json", name).stdout)

    def wait_for_status(self, name, condition, what):
        return wait_for(lambda: condition(status := self.status(name)) and status, what)

    def wait_for_health(self, name, word):
        return self.wait_for_status(name, lambda status: status["health"] == word, word)

    def commands_cgroup(self, name):
        return cgroup_of(self.status(name)["unit"]) / "commands"

    def wait_for_no_command(self, name):
        """Until no command's cgroup is left. That of a standby may be."""

        def is_done():
            return len(list(commands.glob("*/"))) == len(self.programs("cordon-standby"))

        commands = self.commands_cgroup(name)
        wait_for(is_done, "the end of the commands' cgroups")

    def names(self):
        return [workspace["name"] for workspace in json.loads(self.cordon("ls", "--json").stdout)]

    def programs(self, pattern):
        """The pids of this user's processes with such a name."""
        found = root.run("pgrep", "-xU", str(self.uid), pattern, status=None).stdout
        return [int(pid) for pid in found.split()]

    def engine_pid(self):
        self.cordon("ls")
        if self.on_daemon:
            return int(unit_property("cordond", "MainPID"))
        return min(self.programs("cordon-engine"))

    def end_own_engine(self, number):
        pids = self.programs("cordon-engine")
        send_signal(pids, number)
        wait_for(lambda: not set(pids) & set(self.programs("cordon-engine")), "the engine's end")

    def kill_engine(self):
        kill_daemon() if self.on_daemon else self.end_own_engine(signal.SIGKILL)

    def stop_engine(self):
        """The next verb starts it again."""
        systemctl("stop", "cordond") if self.on_daemon else self.end_own_engine(signal.SIGTERM)

    def restart_engine(self):
        self.stop_engine()
        self.cordon("ls")

    def keeper_pid(self, name):
        status = self.status(name)
        if self.on_daemon:
            return int(unit_property(status["unit"], "MainPID"))
        return int(root.run("pgrep", "-of", f"^[^ ]*cordon-user-keeper run {status['id']}").stdout)

    def kill_workspace(self, name):
        """As a crash would end it."""
        if self.on_daemon:
            systemctl("kill", "--signal=KILL", self.status(name)["unit"])
        else:
            os.kill(self.keeper_pid(name), signal.SIGKILL)

    def gate_pid(self, name):
        """0 while it has none. Without the daemon, it must be the user's only one."""
        if self.on_daemon:
            return int(unit_property(f"cordon-{self.status(name)['id']}-gate.service", "MainPID"))
        return max(self.programs("cordon-gate"), default=0)

    def stop_gate(self, name):
        """The next connection starts it again."""
        if self.on_daemon:
            systemctl("stop", f"cordon-{self.status(name)['id']}-gate.service")
        else:
            send_signal(pids := self.programs("cordon-gate"), signal.SIGTERM)
            wait_for(lambda: not set(pids) & set(self.programs("cordon-gate")), "the gate's end")

    def workers(self):
        return workers() if self.on_daemon else self.programs(WORKERS)

    def kill_workers(self):
        if self.on_daemon:
            systemctl("kill", "--signal=KILL", "cordon-work-*")
        else:
            send_signal(self.workers(), signal.SIGKILL)

    def wait_for_workers(self):
        """Until those of a killed engine or client have ended, and their scratch is gone."""
        self.cordon("ls")
        wait_for(lambda: not self.workers() and not list(self.state.glob("scratch/*")), "workers")

    def path_of(self, name):
        return self.call(ROOT, "Manager", "GetWorkspace", "s", name)[0]

    def call(self, path, interface, method, *arguments):
        interface = interface if "." in interface else f"{BUS}.{interface}"
        out = self.run(
            "busctl", "--json=short", "call", "--", BUS, path, interface, method, *arguments
        )
        return json.loads(out.stdout)["data"] if out.stdout else None

    def gdbus(self, path, method, *arguments, **options):
        method = method if method.startswith("org.") else f"{BUS}.{method}"
        return self.run(
            "gdbus", "call", "-y", "-d", BUS, "-o", path, "-m", method, *arguments, **options
        )

    def write(self, path, text="", mode=0o644):
        path = self.home / path
        self.mkdir(path.parent)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        path.chmod(mode)
        os.chown(path, self.uid, self.gid)
        return path

    def personal(self, settings):
        """Each line of the back end's settings is a section, which one of these replaces."""
        settings = textwrap.dedent(settings)
        given = re.findall(r"^[\w-]+(?=:)", settings, re.M)
        rest = [row for row in self.backend_settings.splitlines() if row.split(":")[0] not in given]
        return self.write(".config/cordon/config.yaml", "\n".join([settings, *rest, ""]))

    def mkdir(self, path):
        path = self.home / path
        if not path.exists():
            self.mkdir(path.parent)
            path.mkdir()
            os.chown(path, self.uid, self.gid)
        return path

    def project(self, settings="", files=None, folder="project"):
        for name, text in (files or {}).items():
            self.write(Path(folder) / name, text, 0o755)
        return self.write(Path(folder) / ".cordon.yaml", settings).parent

    def sandbox(self, name, settings="", files=None, *flags, **options):
        return self.cordon(
            "sandbox", name, self.project(settings, files), "--yes", *flags, **options
        )


root = User("root")


def systemctl(*argv):
    return root.run("systemctl", *argv).stdout.strip()


def unit_property(unit, name):
    return systemctl("show", "--value", "-p", name, unit)


def cgroup_of(unit):
    return Path("/sys/fs/cgroup" + unit_property(unit, "ControlGroup"))


def kill_daemon():
    pid = int(unit_property("cordond", "MainPID"))
    os.kill(pid, 9)
    wait_for(lambda: not Path(f"/proc/{pid}").exists(), "the daemon's end")


def send_signal(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def processes(pattern):
    return root.run("pgrep", "-f", pattern, status=None).stdout.split()


def journal(*matches):
    root.run("journalctl", "--sync")
    lines = root.run("journalctl", "--all", "-o", "json", *matches).stdout.splitlines()
    return [json.loads(line) for line in lines]


def events(status):
    return journal(f"CORDON_WORKSPACE_ID={status['id']}")


def set_policy(text):
    fixed = "" if HAS_CONTROLLERS or "require-limits" in text else "require-limits: false\n"
    POLICY_FILE.parent.mkdir(exist_ok=True)
    POLICY_FILE.write_text(fixed + textwrap.dedent(text))
    systemctl("reload-or-restart", "cordond")


def tree(folder):
    """Every name, mode, link and byte under a folder."""
    return {
        path.relative_to(folder): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
    }


def workers():
    return systemctl("list-units", "--plain", "--no-legend", "cordon-work-*", "cordon-remove-*")


def wait_for_workers():
    root.wait_for_workers()


def spares():
    """The ids of the keepers that wait for a cordon run."""
    return [marker.parent.name for marker in Path("/run/cordon").glob("*/spare")]


def dismiss_spares():
    systemctl("reload-or-restart", "cordond")
    wait_for(lambda: not spares(), "the spares' end")


def shared_folder(parent, owner):
    folder = Path(tempfile.mkdtemp(dir=parent))
    os.chown(folder, owner.uid, owner.gid)
    return folder


@contextlib.contextmanager
def host_without(program):
    os.rename(program, f"{program}.away")
    try:
        yield
    finally:
        os.rename(f"{program}.away", program)
