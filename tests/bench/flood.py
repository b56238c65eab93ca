"""flood.py PATH SECONDS [NAME]: calls a workspace as fast as the bus takes it, and reads no answer.

With NAME, the same calls go to the connection of that name."""

import contextlib
import ctypes
import signal
import sys
import time

from timing import BUS, open_bus, systemd


def main(path: bytes, seconds: float, name: bytes = BUS) -> None:
    bus = open_bus()
    calls = [
        (path, b"org.freedesktop.DBus.Properties", b"GetAll", b"s", BUS + b".Workspace"),
        (path, BUS + b".Workspace", b"Run", b"sa{sv}", b"sleep 1", 0),
        (b"/org/cordon/Cordon1", BUS + b".Manager", b"CreateWorkspace", b"sa{sv}", b"demo", 0),
    ]
    end = time.monotonic() + seconds
    # A bus that has cut it off may also stop reading, and a flush would then never end.
    signal.alarm(int(seconds) + 1)
    sent = 0
    while time.monotonic() < end:
        for object_path, interface, method, *arguments in calls:
            message = ctypes.c_void_p()
            systemd.sd_bus_message_new_method_call(
                bus, ctypes.byref(message), name, object_path, interface, method
            )
            systemd.sd_bus_message_append(message, *arguments)
            # Every other one asks for no answer, so the bus's limit on open calls does not hold it.
            systemd.sd_bus_send(bus, message, ctypes.byref(ctypes.c_uint64()) if sent % 2 else None)
            systemd.sd_bus_message_unref(message)
            sent += 1
        systemd.sd_bus_flush(bus)
        if sent == 3000:
            print("flooding", flush=True)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main(sys.argv[1].encode(), float(sys.argv[2]), *map(str.encode, sys.argv[3:]))
