"""Times one short command in a running workspace, by each way in, beside its peers."""

import ctypes
import json
import subprocess
import sys

from timing import BWRAP, Work, at_most, command, in_turns, print_table

BUS = b"org.cordon.Cordon1"


def over_mcp(server: subprocess.Popen[bytes]) -> Work:
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    call = {"name": "run", "arguments": {"command": "true"}, "_meta": meta}
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}) + "\n"

    def run() -> None:
        assert server.stdin and server.stdout
        server.stdin.write(line.encode())
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["result"]["structuredContent"]["exit_code"] == 0

    return run


def over_the_bus(workspace_id: str) -> Work:
    systemd = ctypes.CDLL("libsystemd.so.0")
    bus = ctypes.c_void_p()
    assert systemd.sd_bus_open_system(ctypes.byref(bus)) >= 0
    method = (
        BUS,
        f"/org/cordon/Cordon1/workspace/{workspace_id}".encode(),
        BUS + b".Workspace",
        b"Run",
    )

    def run() -> None:
        reply, code = ctypes.c_void_p(), ctypes.c_int(-1)
        systemd.sd_bus_call_method(bus, *method, None, ctypes.byref(reply), b"sa{sv}", b"true", 0)
        systemd.sd_bus_message_read(reply, b"i", ctypes.byref(code))
        systemd.sd_bus_message_unref(reply)
        assert code.value == 0

    return run


def main() -> int:
    subprocess.run(["cordon", "create", "bench"], check=True, capture_output=True)
    status = json.loads(subprocess.check_output(["cordon", "status", "--json", "bench"]))
    pipe = subprocess.PIPE
    with subprocess.Popen(["cordon", "mcp", "bench"], stdin=pipe, stdout=pipe) as server:
        works = {
            "true": command("true"),
            "sh -c true": command("sh -c true"),
            "exec --raw": command("cordon exec --raw bench -- true"),
            "exec": command("cordon exec bench -- true"),
            "Run": over_the_bus(status["id"]),
            "MCP run": over_mcp(server),
            "bwrap true": command(f"{BWRAP} true"),
            "bwrap sh -c true": command(f"{BWRAP} sh -c true"),
        }
        median = print_table(in_turns(works, 1000))
    subprocess.run(["cordon", "rm", "--yes", "bench"], check=True)
    targets = [
        ("exec --raw", "bwrap true", 0.7),
        ("MCP run", "bwrap sh -c true", 0.6),
        ("Run", "sh -c true", 3.5),
    ]
    results = [
        at_most(f"{own} / {peer}", median[own] / median[peer], most) for own, peer, most in targets
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
