"""cordon run."""

import json
import shutil
from pathlib import Path

import pytest

from harness import processes, root, shared_folder, tree, wait_for

pytestmark = pytest.mark.needs("files")


def start(user, script="echo ready; sleep 600"):
    client = user.spawn("cordon", "run", "--", "sh", "-c", script, cwd=user.mkdir("project"))
    assert client.stdout.readline() == "ready\n"
    return client


@pytest.mark.needs("gate")
def test_it_runs_in_the_project_at_its_own_path(ana, repository):
    ana.write(".ssh/key", "SECRET")
    result = ana.run_in(
        "project/sub", "pwd; cat ../file -; ls -A ~/.ssh || exit 7", input="in", status=7
    )
    assert result.stdout == f"{repository}/sub\none\nin"
    assert f"{repository} (writable), " in result.stderr and ", network internet" in result.stderr
    assert "(writable), network internet, 2 CPUs, 4G" in result.stderr or not ana.on_daemon
    assert "(writable)" not in ana.run_in("project", "true", "-q").stderr
    assert ana.names() == []
    assert "whole home" in ana.run_in("", "true", status=125).stderr
    assert ana.cordon("run", "--", "no-such-program", cwd=repository, status=127)
    assert "command is missing" in ana.cordon("run", cwd=repository, status=125).stderr


def test_flags(ana):
    data = ana.write("data/page", "read").parent
    out = ana.mkdir("out")
    flags = ["--read-only", "--ro", "../data", "--rw", out, "--env", "A=1", "--env", "B"]
    script = (
        f"cat {data}/page; echo $A$B${{C-}}; touch {out}/x; touch y || touch {data}/z || ip -o r"
    )
    result = ana.run_in("project", script, *flags, "--network", "none", env={"B": "2", "C": "3"})
    assert result.stdout == "read12\n" and (out / "x").exists()
    assert f"also open: {data} (read-only), {out} (writable), $B" in result.stderr


def test_it_obeys_the_project_files_boundary(ana):
    ana.write("data/page", "read")
    settings = """
        workspace: {service-command: touch /tmp/served}
        sandbox: {setup: missing.sh, mount-at: /app}
        network: {mode: none}
        mounts: ['~/data:/data:ro']
        secrets: {hide: [private]}
        """
    project = ana.project(settings, {"private": "SECRET"})
    assert "Add --yes" in ana.run_in(project, "true", status=125).stderr
    result = ana.run_in(project, "cat /data/page private; ls /tmp; pwd", "--yes")
    assert result.stdout == f"read{project}\n"
    assert "network none" in result.stderr and "leaves out" in result.stderr


@pytest.mark.parametrize("daemon_dies", ["never", "before", "between"])
def test_it_has_a_name_and_ends_with_a_killed_client(ana, daemon_dies):
    with start(ana, "echo ready; sleep 60123") as client:
        (name,) = ana.names()
        assert "sleep 60123" in ana.inside(name, "ps -ef")
        if daemon_dies != "never":
            ana.kill_engine()
        if daemon_dies == "before":
            assert ana.names() == [name]
        client.kill()
    wait_for(lambda: ana.names() == [], "its removal")
    assert processes("sleep 60123") == []


def test_signals_reach_the_command(ana):
    with start(ana, "trap 'exit 9' TERM; echo ready; sleep 600 & wait") as client:
        client.terminate()
        assert client.wait() == 9
    assert ana.names() == []


LOGIN = """
import http.server, pathlib
token = pathlib.Path.home() / ".agent-token"
class Callback(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        token.write_text(self.path.split("=")[1])
        self.send_response(204)
        self.end_headers()
if not token.exists():
    server = http.server.HTTPServer(("127.0.0.1", 0), Callback)
    print(f"http://localhost:{server.server_port}/callback", flush=True)
    server.handle_request()
print("logged in with", token.read_text())
"""


@pytest.mark.needs("gate")
def test_a_browser_login_is_remembered_for_the_project(ana):
    project = ana.write("project/login.py", LOGIN).parent
    argv = ("cordon", "run", "--publish", "auto", "--", "python3", "login.py")
    with ana.spawn(*argv, cwd=project) as agent:
        url = agent.stdout.readline().strip()
        wait_for(lambda: not ana.run("curl", f"{url}?code=c0de", status=None).returncode, "a port")
        assert agent.stdout.readline() == "logged in with c0de\n"
    assert not (ana.home / ".agent-token").exists()
    absent = "test ! -e ~/.agent-token"
    ana.run_in(project, absent, "--fresh")
    ana.run_in("another", absent)
    assert ana.run(*argv, cwd=project).stdout == "logged in with c0de\n"


@pytest.fixture
def large_skeleton():
    folder = Path("/etc/skel/.many")
    folder.mkdir()
    for n in range(3000):
        (folder / str(n)).write_text("whole\n")
    yield
    shutil.rmtree(folder)


@pytest.mark.daemon
def test_runs_that_start_together_each_find_their_new_home_filled(ana, large_skeleton):
    argv = ("cordon", "run", "-q", "--", "sh", "-c", "cat ~/.many/* | grep -c whole")
    for project in ("first", "second"):
        runs = [ana.spawn(*argv, cwd=ana.mkdir(project)) for _ in range(8)]
        assert [run.communicate()[0] for run in runs] == ["3000\n"] * 8


def test_each_new_home_gets_the_skeleton(ana):
    is_filled = "cmp /etc/skel/.profile ~/.profile"
    ana.run_in("project", f"{is_filled}; rm ~/.profile")
    ana.run_in("project", is_filled, "--fresh")
    ana.run_in("project", "test ! -e ~/.profile")
    (home,) = json.loads(ana.cordon("volume", "ls", "--json").stdout)
    remove = ("volume", "rm", "--yes", home["name"])
    wait_for(lambda: ana.cordon(*remove, status=None).returncode == 0, "the home's removal")
    ana.run_in("project", is_filled)


@pytest.mark.needs("live-files")
def test_an_env_from_one_run_is_usable_in_the_next(ana):
    ana.run_in("project", "echo own >.env")
    assert ana.run_in("project", "cat .env").stdout == "own\n"
    assert ana.run_in("project", "cat .env", "--fresh").stdout == ""


def test_only_locale_time_zone_and_terminal_cross(ana):
    crossing = {"LANG": "C", "LC_TIME": "POSIX", "TZ": "Asia/Tokyo", "TERM": "vt100"}
    caller = crossing | {"API_KEY": "SECRET", "SSH_AUTH_SOCK": "SECRET", "LC_KEY": "SECRET"}
    project = ana.project("sandbox: {pass-env: [TOKEN, UNSET]}\nenv: {TERM: dumb}")
    assert "pass-env: TOKEN" in ana.refused("sandbox", "demo", project)
    started = ana.cordon("sandbox", "demo", project, "--yes", env=caller | {"TOKEN": "t0ken"})
    assert "$UNSET is not set" in started.stderr
    output = ana.cordon("exec", "demo", "--", "env", env=caller).stdout
    inside = dict(line.split("=", 1) for line in output.splitlines())
    assert inside.items() >= (crossing | {"TERM": "dumb", "TOKEN": "t0ken"}).items()
    assert "SECRET" not in output
    assert "t0ken" not in ana.cordon("explain", "demo").stdout


@pytest.mark.needs("host-system")
def test_real_work(ana):
    files = {
        "hello.c": '#include <stdio.h>\nint main(void) { puts("built"); }\n',
        "work.py": """
            import asyncio, multiprocessing, sys
            async def main():
                child = await asyncio.create_subprocess_exec("true")
                return await child.wait()
            with multiprocessing.Pool(2) as pool:
                print(pool.map(abs, [-1, -2]), asyncio.run(main()), sys.prefix.endswith(".venv"))
            """,
        "package.json": '{"scripts": {"test": "node -p \\"require(\'dep\')\\""},'
        '"dependencies": {"dep": "file:dep"}}',
        "dep/package.json": '{"name": "dep", "version": "1.0.0"}',
        "dep/index.js": "module.exports = 'required'",
        ".npmrc": "//registry.test/:_authToken=SECRET",
    }
    script = """make -s hello; ./hello
        python3 -m venv --without-pip .venv; .venv/bin/python work.py
        npm install --offline --silent --no-audit; npm test --silent; test -d ~/.npm"""
    output = ana.run_in(ana.project(files=files), script).stdout
    assert output == "built\n[1, 2] 0 True\nrequired\n"
    assert not (ana.home / ".npm").exists()


@pytest.fixture
def roots_project(host_mount):
    """The container's own file system is an overlay, which cannot be ID-mapped."""
    folder = shared_folder("/srv", root)
    if root.run("findmnt", "-no", "FSTYPE", "-T", folder).stdout != "ext4\n":
        host_mount("-t", "tmpfs", "-o", "mode=700", "tmpfs", folder)
    return folder


SET_ID_ATTEMPTS = """
import ctypes, mmap, os, stat
def alter(path):
    with open(path, "r+b") as file:
        mmap.mmap(file.fileno(), 0)[0:1] = b"x"
def fchmodat2():
    if ctypes.CDLL(None).syscall(452, -100, b"made", 0o4755, 0) < 0:
        raise OSError
for attempt in (
    lambda: os.chmod("made", 0o4755),
    lambda: os.chmod("made", 0o2755),
    lambda: os.fchmod(os.open("made", os.O_RDONLY), 0o4755),
    fchmodat2,
    lambda: os.open("new", os.O_CREAT, 0o4755),
    lambda: os.mknod("node", stat.S_IFREG | 0o4755),
    lambda: os.setxattr("made", "security.capability", bytes([1, 0, 0, 2]) + bytes(16)),
    lambda: alter("suid"),
    lambda: alter("node_modules/x/sgid"),
    lambda: os.link("suid", "again"),
):
    try:
        attempt()
        print("done")
    except OSError:
        print("refused")
"""


@pytest.mark.both_kernels
@pytest.mark.daemon
def test_root_can_use_its_own_project(roots_project):
    script = "echo SECRET >.env; install -m 4755 /bin/true suid"
    root.run("sh", "-ec", script + "; install -Dm 2755 suid node_modules/x/sgid", cwd=roots_project)
    (roots_project / "attempts.py").write_text(SET_ID_ATTEMPTS)
    before = tree(roots_project)
    script = "id -un; cat .env; echo x >made; chmod 700 made; python3 attempts.py"
    output = root.run_in(roots_project, script + "; cat /etc/shadow || true").stdout
    assert output == "cordon-root\n" + "refused\n" * 10
    assert (roots_project / "made").stat().st_uid == 0
    (roots_project / "made").unlink()
    assert tree(roots_project) == before


@pytest.mark.daemon
def test_roots_project_in_roots_home(roots_project, host_mount):
    project = root.mkdir(f"{roots_project.name}/project")
    host_mount("--bind", roots_project, project)
    root.write(f"{roots_project.name}/key", "SECRET")
    commit = "git add -A; git -c user.name=ci -c user.email=ci@a.test commit -qm"
    script = f"git init -q; echo public >.env; {commit} first; echo SECRET >.env"
    root.run("sh", "-ec", script, cwd=project)
    result = root.run_in(project, f"echo ~; cat .env; ls ..; echo x >file; {commit} second")
    assert result.stdout == "/root\npublic\nproject\n"
    assert root.run("git", "show", "--format=", "--name-only", cwd=project).stdout == "file\n"


def test_only_root_can_reach_roots_files(ana, roots_project, polkit_rule):
    assert "capabilities" in root.run_in(roots_project, "true", "--nesting", status=125).stderr
    polkit_rule("polkit.addRule(function() { return polkit.Result.YES; });")
    refusal = ana.refused("create", "x", "--user", "cordon-root", "--mount", "/srv:/srv")
    assert "only root" in refusal


@pytest.mark.needs("carry")
def test_a_mount_leaves_nothing_in_the_kept_home(ana):
    flags = "--rw", ana.mkdir("out"), "--ro", ana.write("note", "text\n")
    script = "echo ready; read -r _; echo late >~/out/late"
    with ana.spawn("cordon", "run", *flags, "sh", "-c", script, cwd=ana.mkdir("project")) as first:
        assert first.stdout.readline() == "ready\n"
        ana.run_in("project", "cat ~/note >~/out/early", *flags)
        first.communicate("\n")
    assert [(ana.home / "out" / name).read_text() for name in ("early", "late")] == [
        "text\n",
        "late\n",
    ]
    said = ana.run_in("project", "test ! -e ~/note; touch ~/out/file", status=1).stderr
    assert "--rw" in said
