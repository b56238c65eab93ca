"""Secrets, and the keys that stay outside."""

import base64
import hashlib
import json
import os

import pytest

from harness import journal, root, systemctl
from internet.servers import KEY, WEBSOCKET_GUID

pytestmark = pytest.mark.usefixtures("network_policy")

UPSTREAM = "https://allowed.test/v1"
SETTINGS = """
    network: {mode: none}
    credentials:
      - {secret: model, upstream: "%s", url-env: API_URL, key-env: API_KEY, header: x-api-key}
    """
STATUS = "curl -sS --path-as-is -o /dev/null -w %{http_code}"


def store(user, upstream=UPSTREAM, key=KEY):
    as_notepad_saves_it = f"\ufeff{key}\r\n"
    user.cordon("secret", "set", "model", "--upstream", upstream, input=as_notepad_saves_it)


@pytest.fixture
def keyed(ana, world):
    store(ana)
    ana.sandbox("demo", SETTINGS % UPSTREAM)
    (world / "requests").write_text("")
    return lambda: [json.loads(line) for line in (world / "requests").read_text().splitlines()]


def test_set_ls_and_rm(ana, bob):
    store(ana, "HTTPS://Allowed.Test:443/v1/")
    ana.cordon("secret", "set", "another", input="value")
    ana.restart_engine()
    assert ana.cordon("secret", "ls").stdout.split() == ["another", "model", UPSTREAM]
    assert bob.cordon("secret", "ls").stdout == ""
    assert "no secret 'model'" in bob.refused("secret", "rm", "model")
    assert "no secret 'model'" in bob.sandbox("demo", SETTINGS % UPSTREAM, status=1).stderr
    ana.cordon("secret", "rm", "another")
    assert ana.cordon("secret", "ls").stdout.split() == ["model", UPSTREAM]
    for bad in ("", "two\nlines", "x" * 9000, "nul\0"):
        assert "one line" in ana.refused("secret", "set", "bad", input=bad)
    assert "https URL" in ana.refused(
        "secret", "set", "bad", "--upstream=http://allowed.test", input="x"
    )


def test_a_secret_typed_at_a_prompt_is_not_shown(ana):
    master, terminal = os.openpty()
    with ana.spawn(
        "cordon", "secret", "set", "typed", stdin=terminal, stderr=terminal, start_new_session=True
    ) as client:
        assert os.read(master, 100) == b"Secret: "
        os.write(master, b"hunter2\n")
        assert client.wait(timeout=60) == 0
    assert os.read(master, 100) == b"\r\n"
    assert ana.cordon("secret", "ls").stdout == "typed\n"


@pytest.mark.both_kernels
@pytest.mark.needs("agent")
def test_events_arrive_one_by_one_and_the_key_is_nowhere(ana, world, keyed):
    script = 'echo ready; curl -fsSN -H "x-api-key: $API_KEY" $API_URL/events'
    with ana.start_command("demo", script, "--agent") as client:
        for number in range(3):
            assert client.stdout.readline() + client.stdout.readline() == f"data: {number}\n\n"
            (world / f"seen-{number}").touch()
        assert client.wait(timeout=60) == 0
    [request] = keyed()
    assert [value for name, value in request["headers"] if name == "x-api-key"] == [KEY]
    assert ["Host", "allowed.test"] in request["headers"]

    quoted = ana.inside("demo", "curl -sSi --compressed $API_URL/quote")
    assert "HTTP/1.1 400" in quoted and f"bad key {'*' * len(KEY)}." in quoted
    inside = ana.inside(
        "demo", "env; grep -rsa . ~ /run /tmp /proc/self/environ /etc/cordon*; true"
    )
    units = systemctl("show", f"cordon-{ana.status('demo')['id']}-gate.service")
    secrets = set(ana.state.glob(f"secrets/{ana.uid}/*/*"))
    if not ana.on_daemon:  # It is not encrypted, and only its owner can open it.
        (plain,) = (path for path in secrets if path.name == "key")
        assert plain.stat().st_mode & 0o777 == 0o600
        secrets.remove(plain)
    places = (*secrets, ana.runtime, "/run/systemd/transient")
    stored = root.run("grep", "-ra", ".", *places, errors="replace").stdout
    assert "cordon-placeholder" in inside and "model" in stored and "model" not in units
    for text in (
        quoted,
        inside,
        units,
        stored,
        str(journal("-n", "300")),
        ana.cordon("status", "--json", "demo").stdout,
    ):
        assert KEY not in text


def test_bodies_pass_whole(ana, keyed):
    script = "head -c 5000000 /dev/urandom >/tmp/in; curl -fsS --data-binary @/tmp/in $API_URL/echo"
    assert ana.inside("demo", f"{script} | (sleep 0.5; cmp - /tmp/in) && echo same") == "same\n"
    assert (
        ana.inside("demo", "curl -fsS -d one $API_URL/echo --next -fsS -d two $API_URL/echo")
        == "onetwo"
    )
    assert (
        ana.inside("demo", f"head -c 70M /dev/zero | {STATUS} --data-binary @- $API_URL/echo")
        == "413"
    )
    assert [request["size"] for request in keyed()] == [5_000_000, 3, 3]


def test_the_key_goes_nowhere_else(ana, keyed):
    assert ana.inside("demo", f"{STATUS} $API_URL/redirect") == "302"
    assert ana.inside("demo", f"{STATUS} -H 'Host: other.test' $API_URL/echo") == "200"
    for trick in (
        "$API_URL/../page",
        "$API_URL/%2e%2e/page",
        "${API_URL}x/page",
        "-X TRACE $API_URL/echo",
        "--request-target https://other.test/v1/ $API_URL",
        "--request-target @other.test/v1/ $API_URL",
    ):
        assert ana.inside("demo", f"{STATUS} {trick}") == "403", trick
    assert [(r["path"], dict(r["headers"])["Host"]) for r in keyed()] == [
        ("/v1/redirect", "allowed.test"),
        ("/v1/echo", "allowed.test"),
    ]

    message = ana.sandbox(
        "demo", SETTINGS % "https://other.test/v1", None, "--force", status=1
    ).stderr
    assert f"may go to {UPSTREAM}, not to https://other.test/v1" in message
    project = ana.project(SETTINGS % UPSTREAM, folder="strangers")
    assert f"credentials: the secret model, for {UPSTREAM}" in ana.refused(
        "sandbox", "other", project
    )


def test_the_upstream_is_verified(ana, keyed, policy, network_policy):
    assert ana.inside("demo", f"{STATUS} $API_URL/echo") == "200"
    network_policy("deny: [203.0.113.10]")
    assert ana.inside("demo", f"{STATUS} $API_URL/echo") == "502"
    policy("")
    assert "certificate" in ana.inside("demo", "curl -sS $API_URL/echo")
    ana.cordon("restart", "demo")
    network_policy()
    # The files inside stay as they were at the start, so no variable may name a bundle.
    assert ana.inside("demo", "echo [$SSL_CERT_FILE]") == "[]\n"
    store(ana, "https://same-address.test/v1")
    ana.sandbox("demo", SETTINGS % "https://same-address.test/v1", None, "--force")
    assert "certificate" in ana.inside("demo", "curl -sS $API_URL/echo")
    assert len(keyed()) == 1


def test_changing_or_removing_a_secret_takes_effect_at_once(ana, keyed):
    ask = f"{STATUS} $API_URL/echo"
    assert ana.inside("demo", ask) == "200"
    store(ana, key="rotated")
    assert ana.inside("demo", ask) == "401"
    store(ana, "https://other.test")
    assert ana.inside("demo", ask) == "502"
    ana.cordon("secret", "rm", "model")
    assert "there is no secret model" in ana.inside("demo", "curl -sS $API_URL/echo")
    assert len(keyed()) == 2


@pytest.mark.daemon
def test_removing_a_secret_reaches_a_workspace_whose_new_settings_wait(ana, keyed):
    ana.call(ana.path_of("demo"), "Workspace", "Update", "a{sv}", "0")
    assert ana.inside("demo", f"{STATUS} $API_URL/echo") == "200"
    ana.cordon("secret", "rm", "model")
    assert "there is no secret model" in ana.inside("demo", "curl -sS $API_URL/echo")


@pytest.mark.daemon
def test_through_the_proxy(ana, world, network_policy):
    login = root.write(world / "login", "staff:p@ss:word", 0o600)
    network_policy(f"proxy: {{url: 'http://proxy.test:3128', credentials-file: {login}}}")
    store(ana, "https://proxied.test/v1")
    ana.sandbox("demo", SETTINGS % "https://proxied.test/v1")
    assert ana.inside("demo", "curl -fsS -d through $API_URL/echo") == "through"
    assert "proxied.test:443" in (world / "tunnels").read_text()


def test_npm_ci_against_a_registry_that_needs_a_token(ana, world):
    root.write(world / "package/package.json", '{"name": "left", "version": "1.0.0"}')
    root.write(world / "package/index.js", "module.exports = 'installed'")
    tarball = root.mkdir(world / "www/left/-") / "left-1.0.0.tgz"
    root.run("tar", "czf", tarball, "-C", world, "package")
    locked = {
        "version": "1.0.0",
        "resolved": "https://allowed.test/left/-/left-1.0.0.tgz",
        "integrity": "sha512-"
        + base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode(),
    }
    manifest = {"name": "app", "dependencies": {"left": "1.0.0"}}
    lock = {
        "name": "app",
        "lockfileVersion": 3,
        "packages": {"": manifest, "node_modules/left": locked},
    }
    files = {"package.json": json.dumps(manifest), "package-lock.json": json.dumps(lock)}
    install = "npm ci --no-audit --no-update-notifier >&2 && node -p 'require(\"left\")'"
    ana.sandbox("demo", "", files)
    ana.denied("demo", install, "E401")

    store(ana, "https://allowed.test")
    settings = """
        network: {mode: none}
        credentials:
          - {secret: model, upstream: "https://allowed.test", url-env: NPM_CONFIG_REGISTRY}
        env: {NPM_CONFIG_REPLACE_REGISTRY_HOST: always}
        """
    ana.sandbox("demo", settings, files, "--force")
    assert ana.inside("demo", install) == "installed\n"
    assert ana.inside("demo", f"grep -rlF {KEY} ~ /tmp; env | grep -cF {KEY}; true") == "0\n"


WEBSOCKET = """
    import http.client, os, sys, urllib.parse
    url = urllib.parse.urlsplit(os.environ["API_URL"])
    connection = http.client.HTTPConnection(url.netloc)
    headers = {"Upgrade": "websocket", "Connection": "Upgrade"}
    headers["Sec-WebSocket-Key"] = "a" * 22 + "=="
    headers["Sec-WebSocket-Extensions"] = "permessage-deflate"
    connection.request("GET", url.path + sys.argv[1], headers=headers)
    reply = connection.getresponse()
    print(reply.status, reply.getheader("Sec-WebSocket-Accept"))
    for text in [b"ends as the key starts: sk-", b"KEY", b"x" * 3000000] * (reply.status == 101):
        connection.sock.sendall(b"\\x81\\xff" + len(text).to_bytes(8, "big") + bytes(4) + text)
        size = reply.fp.read(2)[1]
        answer = reply.fp.read(int.from_bytes(reply.fp.read(8), "big") if size == 127 else size)
        print(answer == text or answer.decode())
    """


def test_a_websocket_gets_the_key_and_never_shows_it(ana, keyed):
    ana.write("project/socket-client.py", WEBSOCKET)
    assert ana.inside("demo", "python3 socket-client.py /socket").split() == [
        "101",
        base64.b64encode(
            hashlib.sha1(("a" * 22 + "==" + WEBSOCKET_GUID).encode()).digest()
        ).decode(),
        "True",
        "*" * len(KEY),
        "True",
    ]
    headers = dict(keyed()[0]["headers"])
    assert headers["x-api-key"] == KEY and "Sec-WebSocket-Extensions" not in headers
    assert ana.inside("demo", "python3 socket-client.py /absent") == "404 None\n"
    assert ana.inside("demo", "python3 socket-client.py /../out") == "403 None\n"
    assert ana.inside("demo", "curl -fsS -d still $API_URL/echo") == "still"
