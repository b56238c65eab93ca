"""A person's terminal, with an interactive bash in it."""

import fcntl
import os
import pty
import re
import select
import struct
import termios
import time

from harness import PATIENCE

PROMPT = "host$ "


class Terminal:
    def __init__(self, user, argv=("bash", "--norc", "--noediting", "-i"), cwd=None, **variables):
        self.master, self.slave = pty.openpty()
        os.fchown(self.slave, user.uid, -1)
        self.resize(24, 80)
        self.unread = ""
        self.usual_modes = self.modes()
        self.process = user.spawn(
            "setsid",
            "--ctty",
            *argv,
            env={"TERM": "xterm", "PS1": PROMPT} | variables,
            cwd=cwd or user.home,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
        )

    def close(self):
        """As when its window is closed."""
        if self.master is not None:
            os.close(self.master)
            os.close(self.slave)
            self.master = None
            self.process.wait(PATIENCE)

    def modes(self):
        return termios.tcgetattr(self.slave)

    def is_raw(self):
        return not self.modes()[3] & termios.ISIG

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern):
        """Gives all that has come, up to the end of the match."""
        deadline = time.monotonic() + PATIENCE
        while not (match := re.search(pattern, self.unread)):
            ready = select.select([self.master], [], [], max(deadline - time.monotonic(), 0))[0]
            assert ready, f"gave up waiting for {pattern!r} in {self.unread!r}"
            self.unread += os.read(self.master, 65536).decode(errors="replace")
        seen, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return seen

    def ask(self, command):
        """Runs a command in whichever shell is reading, and gives its output and its status."""
        self.type(f'echo [$((1))[$({command} 2>&1; echo " $?")]$((2))]\n')
        return re.search(r"\[1\[(.*?)\]2\]", self.expect(r"\]2\]"), re.S)[1]
