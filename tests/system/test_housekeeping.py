"""edit, cp, volume, init, names that are left out, help and completion."""

import json
import re
from pathlib import Path

import pytest

from harness import kill_daemon, root, tree, unit_property

VERBS = re.findall(r"^  (\w+) ", root.cordon("--help").stdout, re.M)


def test_edit_changes_limits_at_once_and_says_what_waits(ana):
    ana.sandbox("demo", "sandbox: {setup: setup.sh}\nenv: {A: a}", {"setup.sh": "echo >>~/setups"})
    with ana.start_command("demo", "echo ready; read -r; df -m --output=size /tmp") as command:
        assert (
            ana.cordon("edit", "demo", "--memory=1G", "--cpus=0.5", "--publish=3456").stderr == ""
        )
        assert command.communicate("\n")[0].split()[-1] == "512"
    status = ana.status("demo")
    assert unit_property(status["slice"], "MemoryMax") == str(1 << 30)
    assert status["published"] == ["3456:3456"]
    said = ana.cordon("edit", "demo", "--env=B=b", "--unset=publish", "--network=none").stderr
    assert "network.mode, network.publish, env needs a restart" in said
    kill_daemon()
    assert "cordon restart" in ana.cordon("status", "demo").stdout
    assert ana.status("demo")["limits"]["cpus"] == 0.5
    assert "wait for cordon restart" in ana.refused("port", "demo", "3457")
    assert ana.inside("demo", "echo $A$B") == "a\n"
    ana.cordon("restart", "demo")
    assert ana.inside("demo", "echo $A$B; cat ~/setups") == "ab\n\n"
    assert "cordon restart" not in ana.cordon("status", "demo").stdout


def test_a_refused_edit_changes_nothing(ana, demo, host_server, policy, polkit_rule):
    before = ana.status(demo)
    ana.inside(demo, "head -c 20M /dev/zero >/tmp/large")
    assert "cannot fit /tmp" in ana.refused("edit", demo, "--memory=32M")
    assert "in use" in ana.refused("edit", demo, "--memory=1G", "--publish", str(host_server))
    assert "whole home" in ana.refused("edit", demo, "--mount", "~:/home/all")
    assert "mean 'mounts'" in ana.refused("edit", demo, "--unset", "mounds")
    polkit_rule("polkit.addRule(function(a) { if (/host-net/.test(a.id)) return 'no'; });")
    assert "host-network" in ana.refused("edit", demo, "--network=host")
    after = ana.status(demo)
    assert (after["spec"], after["limits"]) == (before["spec"], before["limits"])
    assert unit_property(after["slice"], "MemoryMax") == str(4 << 30)


def test_cp_both_ways(ana):
    ana.cordon("create", "demo")
    source = ana.write("source/deep/run me\n", "text", 0o755).parents[1]
    ana.sh(r"cd ../source; ln -s deep link; printf x >$'\xff'; mkdir empty; echo y >-n")
    ana.cordon("cp", source, "demo:")
    ana.cordon("cp", source, "demo:~/renamed")
    ana.cordon("cp", "source/.", "demo:/tmp/new/")
    ana.cordon("cp", "source/-n", "demo:file")
    ana.inside("demo", "diff -r source ~/renamed && diff -r source /tmp/new && cmp file source/-n")
    ana.cordon("cp", "demo:source", "back")
    ana.cordon("cp", "demo:~/renamed", "into/")
    assert tree(ana.home / "back") == tree(ana.home / "into/renamed") == tree(source)
    ana.cordon("cp", "demo:source/-n", "into")
    ana.cordon("cp", "demo:/etc/os-release", "release")
    assert (ana.home / "into/-n").read_text() == "y\n"
    assert (ana.home / "release").read_text() == Path("/etc/os-release").read_text()
    assert "No such file" in ana.refused("cp", "demo:missing", "x")
    assert "No such file" in ana.refused("cp", "missing", "demo:")
    assert "Read-only" in ana.refused("cp", "release", "demo:/usr")
    ana.cordon("cp", "a", "b", status=2)


HOSTILE_TAR = """#!/usr/bin/python3
import io, sys, tarfile
with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", format=tarfile.GNU_FORMAT) as archive:
    for name, kind, target in [(".", tarfile.DIRTYPE, "")] + %r:
        entry = tarfile.TarInfo(name)
        entry.type, entry.linkname, entry.mode = kind, target, 0o4755
        entry.size = 5 if kind == tarfile.REGTYPE else 0
        archive.addfile(entry, io.BytesIO(b"pwned"))
"""
FILE, HARD_LINK, LINK = b"0", b"1", b"2"


@pytest.mark.parametrize(
    "entries, status",
    [
        ([("./../../victim/file", FILE, "")], 1),
        ([("HOME/victim/file", FILE, "")], 1),
        ([("../beside", FILE, "")], 1),
        ([("./link", LINK, "HOME/victim"), ("./link/file", FILE, "")], 1),
        ([("./hard", HARD_LINK, "HOME/victim/file"), ("./hard", FILE, "")], 1),
        ([("./link", LINK, "HOME/victim"), ("./hard", HARD_LINK, "./link/file")], 1),
        ([("./planted/file", FILE, "")], 1),
        ([(".", LINK, "HOME/victim")], 1),
        ([("./hard", HARD_LINK, "./secret")], 1),
        ([("./link", LINK, "HOME/victim/file"), ("./link", FILE, "")], 0),
    ],
)
def test_a_copy_out_stays_in_its_destination(ana, entries, status):
    victim = ana.write("victim/file", "untouched").parent
    before = tree(victim)
    ana.sh("mkdir -p ~/out/copy; ln -s ~/victim ~/out/copy/planted; touch ~/out/copy/secret")
    hostile = (HOSTILE_TAR % entries).replace("HOME", str(ana.home))
    ana.sandbox("demo", f"env: {{PATH: '{ana.home}/work/copy:/usr/bin'}}", {"copy/tar": hostile})
    result = ana.cordon("cp", "demo:copy", "out", status=status)
    assert "failed on" not in result.stderr
    assert tree(victim) == before and (victim / "file").stat().st_nlink == 1
    assert [path.name for path in (ana.home / "out").iterdir()] == ["copy"]
    assert root.run("find", ana.home / "out", "-perm", "/6000").stdout == ""


def test_a_copy_out_follows_the_users_links_but_not_the_workspaces(ana, demo):
    victim = ana.mkdir("victim")
    ana.inside(demo, f"mkdir ~/out; echo x >~/out/a; ln ~/out/a ~/out/b; ln -s {victim} results")
    assert "could have made" in ana.refused("cp", "demo:~/out/.", "project/results")
    assert tree(victim) == {}
    ana.run("ln", "-s", "victim", "own-link")
    ana.cordon("cp", "demo:~/out/.", "own-link")
    assert (victim / "a").read_text() == (victim / "b").read_text() == "x\n"


def test_a_large_copy_shows_progress_on_a_terminal(ana, terminal):
    ana.cordon("create", "demo")
    ana.run("truncate", "-s", "40M", "large")
    assert ana.cordon("cp", "large", "demo:").stderr == ""
    for argv in (("large", "demo:"), ("demo:large", "back")):
        terminal(("cordon", "cp", *argv)).expect(r"\[#{30}\] 100%  40M of 40M")


def volumes(user, *flags):
    return {
        v.pop("name"): v for v in json.loads(user.cordon("volume", "ls", "--json", *flags).stdout)
    }


def test_volumes(ana, bob):
    for name in ("data", "unused"):
        ana.cordon("volume", "create", name)
    assert "already exists" in ana.refused("volume", "create", "data")
    ana.cordon("create", "demo", "--volume", "data:/data")
    ana.inside("demo", "mkdir -p /data/a/b; head -c 3M /dev/urandom >/data/f; chmod 0 /data/a")
    listed = volumes(ana)
    assert listed["data"]["workspaces"] == ["demo"] and listed["data"]["size"] >> 20 == 3
    assert listed["unused"]["workspaces"] == [] and volumes(bob) == {}
    assert volumes(root, "--user", ana.name) == listed
    assert "only root" in bob.refused("volume", "rm", "data", "--yes", "--user", ana.name)
    assert re.search(r"data +3\S*M +demo", ana.cordon("volume", "ls").stdout)
    ana.cordon("edit", "demo", "--unset", "volumes")
    assert "in use by demo" in ana.refused("volume", "rm", "data", "--yes")
    ana.cordon("stop", "demo")
    assert "Add --yes" in ana.refused("volume", "rm", "data")
    ana.run_in("project", "echo >~/login")
    for name in volumes(ana):
        ana.cordon("volume", "rm", name, "--yes")
    assert list(Path(f"/var/lib/cordon/volumes/{ana.uid}").iterdir()) == []
    assert "no volume" in ana.refused("volume", "rm", "data", "--yes")
    ana.cordon("volume", "rm", "data", "--yes", "--if-exists")


@pytest.mark.both_kernels
def test_nothing_is_deleted_through_a_mount(ana, host_mount):
    kept = ana.write("kept/file", "precious")
    ana.cordon("create", "demo", "--volume", "data:/data")
    ana.inside("demo", f"mkdir /data/in ~/in; ln -s {kept.parent} /data/link")
    home = f"/var/lib/cordon/workspaces/{ana.status('demo')['id']}/files/home"
    for folder in (f"/var/lib/cordon/volumes/{ana.uid}/data", home):
        root.run("mount", "--bind", kept.parent, f"{folder}/in")
    try:
        assert "administrator" in ana.refused("rm", "demo", "--yes")
        assert "administrator" in ana.refused("volume", "rm", "data", "--yes")
    finally:
        root.run("sh", "-c", f"umount {home}/in /var/lib/cordon/volumes/{ana.uid}/.removed-*/in")
    assert kept.read_text() == "precious"


def test_for_scripts_and_administrators(ana, bob, demo, polkit_rule):
    ana.cordon("rm", "missing", "--if-exists", "--yes")
    assert "Did you mean 'demo'" in ana.refused("rm", "dmeo", "--yes")
    assert "manage-others" in bob.refused("ls", "--all")
    polkit_rule(f"polkit.addRule(function(a, s) {{ if (s.user == '{bob.name}') return 'yes'; }});")
    for user in (root, bob):
        assert f"{ana.name}/demo " in user.cordon("ls", "--all").stdout
    assert bob.names() == []


@pytest.mark.parametrize(
    "files, expected",
    [
        ({}, "toolchains: [auto]"),
        ({"package.json": '{"scripts": {"dev": "vite"}}', "go.mod": ""}, "&& npm run dev"),
        ({"package.json": "{", "pyproject.toml": ""}, "toolchains: [node, python]"),
        ({"Cargo.toml": ""}, "static.crates.io"),
    ],
)
def test_init(ana, files, expected):
    project = ana.mkdir("project")
    for name, text in files.items():
        ana.write(f"project/{name}", text)
    ana.cordon("init", cwd=project)
    text = (project / ".cordon.yaml").read_text()
    assert expected in text and len(text.splitlines()) < 20
    ana.run_in(project, "true")
    assert "there already" in ana.refused("init", project)
    ana.project(text.replace("  # ", "  "))
    assert ana.explain(project)["network"][0]["value"] == "allowlist"


def test_the_name_may_be_left_out_inside_a_project(ana, demo):
    here = {"cwd": ana.mkdir("project/sub")}
    assert ana.cordon("exec", "--raw", "--", "echo", "--", "x", **here).stdout == "-- x\n"
    assert ana.cordon("exec", demo, "echo", "--", "x").stdout == "-- x\n"
    ana.cordon("net", "deny", "a.test", **here)
    assert ana.cordon("port", "3458", **here).stdout == "3458:3458\n"
    ana.cordon("cp", ":.cordon.yaml", "copy", **here)
    for argv in ("status", "logs", "net log", "wait", "windows", "service status", "edit --cpus=1"):
        ana.cordon(*argv.split(), **here)
    assert "rule is missing" in ana.cordon("net", "allow", demo, status=2, **here).stderr
    assert "none belongs" in ana.refused("stop")
    ana.sandbox("second")
    assert "demo, second" in ana.refused("stop", **here)
    ana.cordon("rm", "second", "--yes")
    ana.cordon("rm", "--yes", **here)
    assert ana.names() == []


def test_every_verb_has_examples_and_takes_yes(ana):
    assert len(VERBS) >= 26
    for verb in VERBS:
        text = ana.cordon(verb, "--yes", "--help").stdout
        assert f"Examples:\n  cordon {verb}" in text
        for flag in re.findall(r" (--?[a-z][\w-]*)", text.split("Examples:")[1]):
            assert re.search(rf"^  (-\w, )?{flag}\b", text, re.M), (verb, flag)
    assert "Did you mean --memory?" in ana.cordon("create", "x", "--memroy=1G", status=2).stderr


def test_colour_only_on_a_terminal(ana, demo, terminal):
    assert "\x1b" not in ana.cordon("ls").stdout
    assert "\x1b[32mrunning" in terminal(("cordon", "ls")).expect("project")
    assert "\x1b" not in terminal(("cordon", "ls"), NO_COLOR="1").expect("project")


SHELLS = {
    "bash": ("bash", "--norc", "-i"),
    "zsh": ("zsh", "-f", "-i"),
    "fish": ("fish", "-i"),
}
LOADING = {
    "bash": ". /usr/share/bash-completion/completions/cordon",
    "zsh": "autoload compinit; compinit -D",
    "fish": "true",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(ana, terminal, shell):
    ana.cordon("create", "lighthouse", "--network=none")
    # So that fish does not build completions from every manual page.
    ana.mkdir(".local/share/fish/generated_completions")
    ana.mkdir("some-folder")
    screen = terminal(SHELLS[shell])
    screen.type(LOADING[shell] + "\n")
    screen.type("cordon servi\tli\tsta\ttus --js\t\n")
    screen.expect('"state": "none"')
    screen.type("cordon init some-f\t\n")
    screen.expect("Wrote .*some-folder")
