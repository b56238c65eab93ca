"""Chooses a fault, and makes it happen at one system call of one of Cordon's programs."""

import contextlib
import ctypes
import errno
import os
import select
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harness import PATIENCE, root, send_signal, systemctl

TRACER = Path("/usr/local/bin/strike")

# What the kernel may answer.
# Memory and timers are left out: a program that gets none aborts.
FAILURES = {
    "ENFILE": """openat openat2 socket socketpair pipe2 accept4 memfd_create eventfd2 epoll_create1
        signalfd4 pidfd_open inotify_init1 fanotify_init open_tree fsopen fsmount""",
    "ENOMEM": """sendmsg recvmsg sendto connect bind listen epoll_ctl execve execveat setns unshare
        mount umount2 move_mount mount_setattr fsconfig pivot_root chroot seccomp capset setgroups
        landlock_restrict_self""",
    "EAGAIN": "clone clone3 setresuid setresgid",
    "ENOSPC": """write pwrite64 mkdir mkdirat mknodat symlink symlinkat linkat rename renameat
        renameat2 fallocate copy_file_range fsetxattr inotify_add_watch fanotify_mark""",
    "EIO": """read pread64 getdents64 newfstatat statx readlink readlinkat access faccessat2 fsync
        syncfs unlink unlinkat rmdir chmod fchmod fchmodat chown fchown fchownat ftruncate chdir
        fchdir""",
}
ERRORS = {call: name for name, calls in FAILURES.items() for call in calls.split()}
CALLS = list(ERRORS)
resolve = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name
NUMBERS = {call: resolve(call.encode()) for call in CALLS}

# These happen while the program is stopped at its call.
RESTARTS = {
    "polkit restarts": ("restart", "polkit"),
    "the bus restarts": ("restart", "dbus"),
    "systemd executes itself anew": ("daemon-reexec",),
}


class Fault(NamedTuple):
    kind: str
    program: str = ""
    call: str = ""
    nth: int = 0

    @property
    def action(self):
        if self.kind == "a call fails":
            return getattr(errno, ERRORS[self.call])
        return -(signal.SIGKILL if self.kind == "a kill" else signal.SIGSTOP)


def choose(kind, counts, chance):
    """A call that a program makes 100 times is 10 times as likely as one that it makes once. It is
    drawn from a fixed list, so that a count which differs a little seldom changes the choice."""
    programs = sorted({program for program, _ in counts})
    while True:
        program, call = chance.choice(programs), chance.choice(CALLS)
        luck, place = chance.random(), chance.random()
        if (count := counts[program, NUMBERS[call]]) > 100 * luck**2:
            return Fault(kind, program, call, 1 + int(place * count))


def restart(kind):
    systemctl("reset-failed")
    systemctl(*RESTARTS[kind])


def threads():
    """Those of Cordon's programs, and of whatever starts one."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if int(pid) in (1, os.getpid()) or "cordon" in os.readlink(f"/proc/{pid}/exe"):
                yield from os.listdir(f"/proc/{pid}/task")


class Tracer:
    """With no fault, it counts each program's calls."""

    def __init__(self, fault=Fault("none")):
        if not TRACER.exists():
            root.run("gcc", "-O2", "-o", TRACER, Path(__file__).with_name("strike.c"))
        self.fault, self.victim, self.calls = fault, None, tempfile.TemporaryFile("w+")
        aim = (fault.program, NUMBERS.get(fault.call, -1), fault.nth, int(fault.action))
        self.process = subprocess.Popen(
            [TRACER, *map(str, aim), *threads()],
            bufsize=0,
            stdout=subprocess.PIPE,
            stderr=self.calls,
        )
        assert self.process.stdout.read(6) == b"ready\n"

    def follow(self, client):
        """Until it has struck, or the client and the work that follows it have ended."""
        with open(os.pidfd_open(client.pid)) as end:
            select.select([end, self.process.stdout], [], [], PATIENCE)
        select.select([self.process.stdout], [], [], 0.1)
        self.process.terminate()
        self.victim = self.process.communicate()[0].decode().strip()
        assert self.process.returncode == 0
        if self.victim and self.fault.kind in RESTARTS:
            restart(self.fault.kind)
            send_signal([int(self.victim.split()[0])], signal.SIGCONT)

    def counts(self):
        self.calls.seek(0)
        return Counter((program, int(call)) for program, call in map(str.split, self.calls))


@contextlib.contextmanager
def filled(folder, free_blocks):
    """Fills the disk and then gives blocks back, since others may take some meanwhile."""
    block = os.statvfs(folder).f_bsize
    with tempfile.TemporaryFile(dir=folder) as filler:
        size = 0
        while free := os.statvfs(folder).f_bavail:
            try:
                os.posix_fallocate(filler.fileno(), size, free * block)
                size += free * block
            except OSError as error:
                assert error.errno == errno.ENOSPC
        filler.truncate(max(size - free_blocks * block, 0))
        yield
