"""cordon cp"""

from pathlib import Path

import pytest

from harness import root, tree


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
