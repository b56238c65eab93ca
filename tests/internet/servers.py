"""The mock internet's servers: DNS, HTTP, HTTPS, a proxy, and some plain TCP."""

import base64
import gzip
import hashlib
import http.server
import json
import resource
import selectors
import socket
import ssl
import struct
import subprocess
import threading
import time
from pathlib import Path

from internet import LOGIN_HOSTS, MODEL_HOSTS, REGISTRY, logins, models

KEY = "sk-real-0123456789"
PROXY_LOGIN = "Basic " + base64.b64encode(b"staff:p@ss:word").decode()
GIT_LOGIN = "Basic " + base64.b64encode(f"x-access-token:{KEY}".encode()).decode()
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
A, TXT, AAAA = 1, 16, 28

ZONE = {
    "allowed.test": ["203.0.113.10"],
    "same-address.test": ["203.0.113.10"],
    "other.test": ["203.0.113.20"],
    "six.test": ["2001:db8::10"],
    "wild.test": ["203.0.113.10"],
    "a.wild.test": ["203.0.113.10"],
    "private.wild.test": ["10.9.0.10"],
    "mapped.wild.test": ["::ffff:10.9.0.10"],
    "own.wild.test": ["198.51.100.1"],
    "loopback.wild.test": ["127.0.0.1"],
    "unrouted.wild.test": ["192.0.2.10", "203.0.113.10"],
    "proxy.test": ["203.0.113.20"],
    "many.test": [f"203.0.113.{number}" for number in range(100, 200)],
    "db.prod.office.test": ["203.0.113.10"],
} | dict.fromkeys([*MODEL_HOSTS, *LOGIN_HOSTS, REGISTRY], ["203.0.113.10"])
OTHER_NETWORKS_ZONE = {"allowed.test": ["203.0.113.20"]}


def log(name, line):
    with open(name, "a") as file:
        print(line, file=file)


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def dns_reply(query, zone):
    labels, at = [], 12
    while length := query[at]:
        labels.append(query[at + 1 : at + 1 + length].decode().lower())
        at += 1 + length
    name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3], "big")
    log("questions", name)
    family = socket.AF_INET6 if kind == AAAA else socket.AF_INET
    wanted = [text for text in zone.get(name, []) if (":" in text) == (kind == AAAA)]
    records = [socket.inet_pton(family, text) for text in wanted if kind in (A, AAAA)]
    records += [b"\x04text"] * (kind == TXT and name in zone)
    reply = query[:2] + struct.pack("!5H", 0x8180 | 3 * (name not in zone), 1, len(records), 0, 0)
    reply += query[12 : at + 5]
    for record in records:
        reply += struct.pack("!3HIH", 0xC00C, kind, 1, 60, len(record)) + record
    return reply


def serve_dns(server, zone):
    while True:
        query, sender = server.recvfrom(512)
        reply = dns_reply(query, zone)
        truncated = query[:2] + struct.pack("!H", 0x8380) + query[4:]
        server.sendto(reply if len(reply) <= 512 else truncated, sender)


def dns_stream(client, _):
    stream = client.makefile("rb")
    while query := stream.read(int.from_bytes(stream.read(2), "big")):
        reply = dns_reply(query, ZONE)
        client.sendall(len(reply).to_bytes(2, "big") + reply)


class Web(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def stream_events(self):
        """Sends each event only once the test has seen the one before."""
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()
        for number in range(3):
            self.wfile.write(f"data: {number}\n\n".encode())
            while not Path(f"seen-{number}").exists():
                time.sleep(0.01)

    def read_frames(self):
        """Accepts a WebSocket, and yields each message."""
        accept = (self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode()
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header(
            "Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(accept).digest()).decode()
        )
        self.end_headers()
        self.close_connection = True
        message = b""
        while len(head := self.rfile.read(2)) == 2 and head[0] & 15 != 8:
            size = head[1] & 127
            if size > 125:
                size = int.from_bytes(self.rfile.read(2 if size == 126 else 8), "big")
            mask = int.from_bytes((self.rfile.read(4) * (size // 4 + 1))[:size], "big")
            part = (int.from_bytes(self.rfile.read(size), "big") ^ mask).to_bytes(size, "big")
            if not head[0] & 8:
                message += part
                if head[0] & 128:
                    yield message
                    message = b""

    def send_frame(self, text):
        size = len(text)
        length = (
            bytes([size])
            if size < 126
            else b"\x7e" + size.to_bytes(2, "big")
            if size < 65536
            else b"\x7f" + size.to_bytes(8, "big")
        )
        self.wfile.write(b"\x81" + length + text)

    def read_chunks(self):
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def serve_git(self, body):
        """git's own server. Only repositories whose names start with "public" need no key."""
        path, _, query = self.path.removeprefix("/git").partition("?")
        if path.startswith("/moved/"):
            return self.reply(
                302, Location=f"https://other.test/git{self.path[len('/git/moved'):]}"
            )
        if not path.startswith("/public") and self.headers.get("Authorization") != GIT_LOGIN:
            return self.reply(401, WWW_Authenticate='Basic realm="git"')
        if path.startswith("/quoting"):
            return self.reply(403, f"bad key {KEY} {GIT_LOGIN}".encode(), Content_Type="text/plain")
        variables = {
            "GIT_PROJECT_ROOT": str(Path("git").resolve()),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "tester",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        out = subprocess.run(
            ["git", "http-backend"], input=body, env=variables, capture_output=True
        )
        head, _, content = out.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.reply(int(headers.pop("Status", "200")[:3]), content, **headers)

    def serve_registry(self):
        """The OCI layout at www/registry, under any name."""
        layout = Path("www/registry")
        name = self.path.rpartition("/")[2]
        if "/manifests/" in self.path:
            name = json.loads((layout / "index.json").read_text())["manifests"][0]["digest"]
        blob = (layout / "blobs" / name.replace(":", "/")).read_bytes() if name else b"{}"
        self.reply(200, blob, Content_Type="application/vnd.oci.image.manifest.v1+json")

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = {"method": self.command, "path": self.path, "headers": self.headers.items()}
        log("requests", json.dumps(seen | {"size": len(body)}))
        keys = (self.headers.get("x-api-key"), self.headers.get("Authorization"))
        if logins.is_for(self):
            logins.serve(self, self.read_chunks() if "Transfer-Encoding" in self.headers else body)
        elif self.headers.get("Host") in MODEL_HOSTS or self.path.startswith("/gateway/"):
            models.serve(self, self.read_chunks() if "Transfer-Encoding" in self.headers else body)
        elif self.path.startswith("/git/"):
            self.serve_git(self.read_chunks() if "Transfer-Encoding" in self.headers else body)
        elif (
            self.path.startswith(("/v1/", "/left/"))
            and keys[0] != KEY
            and keys[1] not in (f"Bearer {KEY}", GIT_LOGIN)
        ):
            self.reply(401)
        elif self.path == "/v1/events":
            self.stream_events()
        elif self.path == "/v1/socket":
            for message in self.read_frames():
                self.send_frame(message.replace(b"KEY", KEY.encode()))
        elif self.path == "/v1/echo":
            self.reply(200, body)
        elif self.path == "/v1/redirect":
            self.reply(302, Location="https://other.test/v1/stolen")
        elif self.path == "/v1/quote":
            self.reply(
                400, gzip.compress(f"bad key {KEY}.".encode()), X_Key=KEY, Content_Encoding="gzip"
            )
        elif self.path.startswith("/v2/"):
            self.serve_registry()
        elif self.path == "/address":
            self.reply(200, self.connection.getsockname()[0].removeprefix("::ffff:").encode())
        else:
            self.directory = "www"
            super().do_GET()

    do_POST = do_GET


def copy(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
    sink.shutdown(socket.SHUT_WR)


def proxy(client, _):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += client.recv(1) or b"\r\n\r\n"
    if PROXY_LOGIN.encode() not in head:
        return client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
    target = head.split()[1].decode()
    log("tunnels", target)
    host, _, port = target.rpartition(":")
    address = (ZONE | {"proxied.test": ["192.0.2.10"]}).get(host, [host])[0]
    with socket.create_connection((address, int(port))) as server:
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        in_background(copy, client, server)
        copy(server, client)


def https(client, sender):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")
    with context.wrap_socket(client, server_side=True) as secure:
        Web(secure, sender, None)
        secure.unwrap()


def greet_and_echo(client, _):
    client.sendall(b"220 ready\n")
    copy(client, client)


def sink(client, _):
    buffer = bytearray(1 << 20)
    while client.recv_into(buffer):
        pass


def source(client, _):
    block = bytes(1 << 20)
    for _ in range(512):
        client.sendall(block)


def listen(port):
    return socket.create_server(
        ("::", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=4096
    )


def serve(server, handle):
    def run(client, sender):
        with client:
            try:
                handle(client, sender)
            except OSError:
                pass

    while True:
        in_background(run, *server.accept())


def echo_many(server):
    """With no thread for each, so that thousands of connections are cheap."""
    waiting = selectors.DefaultSelector()
    waiting.register(server, selectors.EVENT_READ)
    while True:
        for key, _ in waiting.select():
            if key.fileobj is server:
                waiting.register(server.accept()[0], selectors.EVENT_READ)
                continue
            try:
                if key.fileobj.send(key.fileobj.recv(4096)):
                    continue
            except OSError:
                pass
            waiting.unregister(key.fileobj).fileobj.close()


def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, 8192))
    for address, zone in (("203.0.113.53", ZONE), ("203.0.113.54", OTHER_NETWORKS_ZONE)):
        server = socket.socket(type=socket.SOCK_DGRAM)
        server.bind((address, 53))
        in_background(serve_dns, server, zone)
    handlers = {
        9: sink,
        19: source,
        25: greet_and_echo,
        53: dns_stream,
        80: lambda *peer: Web(*peer, None),
        443: https,
        3128: proxy,
    }
    for port, handle in handlers.items():
        in_background(serve, listen(port), handle)
    many = listen(7)
    print("ready", flush=True)
    echo_many(many)
