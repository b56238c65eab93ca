"""network.py USER: measures TCP to the mock internet, directly and through the gate, in turns."""

import resource
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

HOST = "allowed.test"
ECHO, SINK, SOURCE = 7, 9, 19
ROUNDS = 11
CONNECTIONS = 2000
CLOSED_AT_ONCE = 4000
TCP_CONGESTION = 13  # mypy does not know socket's.


def connect(address: str, port: int) -> socket.socket:
    """An address that has a port of its own is a relay's. The way there is set up as a workspace's
    loopback is."""
    host, _, own_port = address.partition(":")
    connection = socket.socket()
    if own_port:
        connection.setsockopt(socket.IPPROTO_TCP, TCP_CONGESTION, b"reno")
        for buffer in (socket.SO_SNDBUF, socket.SO_RCVBUF):
            connection.setsockopt(socket.SOL_SOCKET, buffer, 1 << 19)
    connection.connect((host, int(own_port or port)))
    return connection


def gigabytes_a_second_out(address: str) -> float:
    block, blocks = bytes(1 << 20), 512
    with connect(address, SINK) as connection:
        start = time.perf_counter()
        for _ in range(blocks):
            connection.sendall(block)
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)
        return len(block) * blocks / (time.perf_counter() - start) / 1e9


def gigabytes_a_second_in(address: str) -> float:
    block, total = bytearray(1 << 20), 0
    with connect(address, SOURCE) as connection:
        start = time.perf_counter()
        while size := connection.recv_into(block):
            total += size
        return total / (time.perf_counter() - start) / 1e9


def milliseconds_to_first_echo(address: str) -> float:
    times = []
    for _ in range(300):
        start = time.perf_counter()
        with connect(address, ECHO) as connection:
            connection.send(b"x")
            assert connection.recv(1) == b"x"
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def connections_at_once(address: str) -> float:
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * CONNECTIONS, 2 * CONNECTIONS))
    connections = [connect(address, ECHO) for _ in range(CONNECTIONS)]
    for connection in connections:
        connection.send(b"x")
    return sum(connection.recv(1) == b"x" for connection in connections)


def milliseconds_of_stall(address: str) -> float:
    """From the closing of many connections to the next one's first echo."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * CLOSED_AT_ONCE, 2 * CLOSED_AT_ONCE))
    connections = [connect(address, ECHO) for _ in range(CLOSED_AT_ONCE)]
    start = time.perf_counter()
    for connection in connections:
        connection.close()
    with connect(address, ECHO) as connection:
        connection.send(b"x")
        assert connection.recv(1) == b"x"
    return (time.perf_counter() - start) * 1000


PROBES: dict[str, Callable[[str], float]] = {
    "out": gigabytes_a_second_out,
    "in": gigabytes_a_second_in,
    "latency": milliseconds_to_first_echo,
    "many": connections_at_once,
    "stall": milliseconds_of_stall,
}


def compare(user: str, probe: str, rounds: int, relay: str = "") -> list[float]:
    """The medians: directly, inside, and through the relay if there is one."""
    with open(__file__) as source:
        command = ["python3", "-Sc", source.read(), "--probe", probe]
    address = socket.gethostbyname(HOST)
    ways = [[*command, address], ["cordon", "exec", "--raw", "bench", "--", *command, HOST]]
    if relay:
        ways.append([*command, relay])
    samples = [
        [float(subprocess.check_output(["runuser", "-u", user, "--", *way])) for way in ways]
        for _ in range(rounds)
    ]
    return [statistics.median(column) for column in zip(*samples)]


def compare_rates(user: str, probe: str, port: int, floor: str) -> list[float]:
    argv = [floor, "forward", socket.gethostbyname(HOST), str(port)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as relay:
        assert relay.stdout
        try:
            return compare(user, probe, ROUNDS, f"127.0.0.1:{int(relay.stdout.readline())}")
        finally:
            relay.kill()


def main(user: str) -> int:
    # Here, since the probes run where only this file's text is.
    import internet
    from timing import FLOOR

    with internet.running():
        create = ["cordon", "create", "bench", "--user", user, "--allow", HOST]
        subprocess.run(create, check=True, capture_output=True)
        ports = {"out": SINK, "in": SOURCE}
        rates = {way: compare_rates(user, way, port, FLOOR) for way, port in ports.items()}
        direct, gated = compare(user, "latency", 3)
        many = compare(user, "many", 1)
        stall = compare(user, "stall", 1)[1]
        subprocess.run(["cordon", "rm", "--yes", "bench"], check=True)
    for way, (outside, _, floor) in rates.items():
        print(f"floor of the rate {way}: {floor:.2f} GB/s, {floor / outside:.2f} of direct")
    results = {
        f"0.9 of the rate {way}: {inside:.2f} of {outside:.2f} GB/s": inside >= 0.9 * outside
        for way, (outside, inside, _) in rates.items()
    } | {
        f"under 1 ms added to a first echo: {gated:.2f} for {direct:.2f} ms": gated - direct < 1,
        f"{CONNECTIONS} connections at once: {many[1]:.0f}": many[1] == CONNECTIONS,
        f"an echo within 500 ms of closing {CLOSED_AT_ONCE}: {stall:.0f} ms": stall < 500,
    }
    for text, met in results.items():
        print(f"Target, {text}: {'met' if met else 'MISSED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    if sys.argv[1] == "--probe":
        print(
            PROBES[sys.argv[2]](socket.gethostbyname(HOST) if sys.argv[3] == HOST else sys.argv[3])
        )
    else:
        sys.exit(main(sys.argv[1]))
