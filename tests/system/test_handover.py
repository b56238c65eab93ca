"""A run's scanner leaves its watches on a large tree to the next run's."""

import re
from pathlib import Path

import pytest

from harness import root, wait_for

pytestmark = pytest.mark.daemon

# A spare whose views are dropped takes the watches with it.
TRIES = 10


@pytest.fixture
def large(ana):
    ana.sh("mkdir -p tree/{1..30}/{1..20}; echo text >tree/1/1/notes")
    return ana.home / "project"


def watch_numbers(user, folder):
    """The number that each of the user's scanners has for its watch on that folder."""
    pattern = rf"inotify wd:(\w+) ino:{folder.stat().st_ino:x} "
    files = [Path(f"/proc/{pid}/fdinfo/5") for pid in user.programs("cordon-scanner")]
    return {
        int(number, 16)
        for number in re.findall(pattern, root.run("cat", *files, status=None).stdout)
    }


def after_a_run(user, change, script, *flags):
    """Gives the script's output, and whether that run had the watches of the one before it.

    A walk numbers its watches from 1. The first run makes one whose number no walk reaches.
    """

    def start(script, *flags):
        argv = ("cordon", "run", *flags, "--", "bash", "-c", f"echo; read; {script}")
        run = user.spawn(*argv, cwd=user.home / "project")
        assert run.stdout.readline() == "\n"
        return run

    user.sh("rm -rf mark; mkdir -p spent/{1..100}")
    with start("true") as first:
        mark = user.mkdir("project/mark")
        user.sh("rm -r spent")
        marked = wait_for(lambda: watch_numbers(user, mark), "the watch")
        first.communicate("\n")
    change()
    with start(script, *flags) as second:
        is_inherited = bool(marked & watch_numbers(user, mark))
        out = second.communicate("\n")[0]
    assert second.returncode == 0
    return out, is_inherited


@pytest.mark.both_kernels
def test_what_the_host_did_between_two_runs_is_hidden(ana, large):
    def change():
        ana.sh(
            """echo SECRET | tee tree/2/2/.env ~/outside/deep/.env; mv tree/3 ~/gone
            mv ~/outside tree/3; mv tree/4/4 tree/4/private; mv tree/5 tree/moved"""
        )

    def is_inherited():
        ana.sh(
            """rm -rf ~/gone tree/{2/2/.env,3,4/private,moved}
            mkdir -p ~/outside/deep tree/{3,4/4,5/5}; echo SECRET >tree/4/4/key"""
        )
        script = "cat tree/{2/2/.env,3/deep/.env,4/private/key,1/1/notes}; true"
        out, inherited = after_a_run(ana, change, script)
        assert out == "text\n"
        return inherited

    ana.project("secrets: {hide: [private/]}")
    assert any(is_inherited() for _ in range(TRIES))


def test_inherited_watches_still_tell_of_a_new_secret(ana, large):
    def is_inherited():
        script = "touch asked; until [[ -e saved && ! -s tree/6/6/.env ]]; do :; done; echo hidden"
        save = "until rm asked; do sleep 0.05; done; echo SECRET >tree/6/6/.env; touch saved"
        ana.sh("rm -f saved tree/6/6/.env")
        with ana.spawn("bash", "-c", save, cwd=large):
            out, inherited = after_a_run(ana, lambda: None, script)
        assert out == "hidden\n"
        return inherited

    assert any(is_inherited() for _ in range(TRIES))


def test_other_rules_start_afresh(ana, large):
    script = "cat tree/1/1/notes; echo ran"
    assert after_a_run(ana, lambda: None, script, "--hide", "notes") == ("ran\n", False)


def test_a_new_mount_starts_afresh(ana, large):
    def mount():
        root.run("mount", "--bind", ana.write("disk/.env", "SECRET").parent, large / "tree/7/7")

    try:
        out = after_a_run(ana, mount, "ls -A tree/7/7; cat tree/7/7/.env")
    finally:
        root.run("umount", large / "tree/7/7")
    assert out == (".env\n", False)
