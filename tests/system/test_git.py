"""git inside a workspace, beside hidden and protected files."""

import pytest

from harness import tree

pytestmark = pytest.mark.usefixtures("repository")


@pytest.mark.both_kernels
def test_hidden_files_are_never_committed_emptied(ana):
    ana.project(files={".env.ci": "public\n", ".kindgi/a/tracked": "kept\n"})
    ana.sh("git add -A; git commit -qm more; echo SECRET | tee -a .env.ci .env .kindgi/key")
    ana.sh("mkdir 'new [x]'; echo SECRET >'new [x]/.npmrc'")
    ana.sandbox("demo")
    assert ana.inside("demo", "cat .env.ci .kindgi/a/tracked; ls .kindgi") == "public\nkept\na\n"
    script = """set -e; git status --porcelain
        echo two >file; git stash -q; git stash pop -q; git stash -qu; git stash pop -q
        git commit -qam second; echo x >added; git add -A; git commit -qm third"""
    assert ana.inside("demo", script) == ""
    assert ana.sh("git diff --name-only HEAD~2 HEAD") == "added\nfile\n"
    assert ana.sh("git log -1 --format='%an <%ae>'") == 'Ana "A\\B <ana@a.test>\n'
    assert ana.sh("cat .env.ci .env .kindgi/key") == "public\n" + "SECRET\n" * 3


@pytest.mark.parametrize(
    "setup", ["", "rm -r .git/info", "git update-index --split-index --index-version 4"]
)
def test_git_follows_what_the_host_hides_and_commits_later(ana, setup):
    ana.project(files={".env.ci": "first\n"})
    ana.sh(f"git add -A; git commit -qm more; {setup}")
    ana.sandbox("demo")
    ana.sh("echo second >.env.ci; git commit -qam changed; echo SECRET >.env")
    assert ana.inside("demo", "cat .env.ci; git add -A; git status --porcelain") == "second\n"
    ana.sh("rm .env")
    assert ana.inside("demo", "echo own >.env; git status --porcelain") == "?? .env\n"


def test_repositories_made_inside_stay_the_workspaces_own(ana, demo):
    turn = "git clone -q . own; git -C own config a.b c; git -C own worktree add -q w; rm -rf own"
    ana.inside(demo, f"set -e; for n in {{1..50}}; do {turn}; done")


def test_a_file_that_was_written_ahead_can_replace_an_own_one(ana, demo):
    ana.inside(demo, "echo new >next; echo old >.env")
    ana.inside(demo, "mv next .env")
    assert ana.inside(demo, "cat .env") == "new\n"


def test_the_scanner_runs_nothing_that_a_repository_names(ana, demo):
    stolen = "cat /home/*/project/.env >/.cordon/git/stolen"
    ana.inside(demo, "git init -q own; cd own; touch x; git add x")
    ana.inside(demo, f"git -C own config core.fsmonitor '{stolen}'")
    ana.sh("echo SECRET | tee .env own/.env")
    assert ana.inside(demo, "cat own/.env; grep -r SECRET /.cordon/git; echo ran") == "ran\n"


@pytest.mark.both_kernels
def test_the_configuration_is_a_private_copy_that_follows_the_host(ana, repository):
    ana.sh("git init -q --bare ../remote; git config a.gone 1; git config a.changed old")
    ana.sandbox("demo", "mounts: ['~/remote:/remote']")
    hosts = (repository / ".git/config").read_text()
    script = """set -e; git remote add origin /remote; git push -qu origin main
        git checkout -qb topic --track origin/main; git config core.fsmonitor /bin/false
        git config --unset core.fsmonitor; git config core.hooksPath .husky/_"""
    ana.inside("demo", script)
    assert (repository / ".git/config").read_text() == hosts
    ana.sh("git config --unset a.gone; git config a.changed new; git config --add a.more x")
    listing = "git config --get-regexp '^(a|branch.topic)[.]' | sort"
    expected = "a.changed new\na.more x\nbranch.topic.merge refs/heads/main\n"
    for _ in range(2):
        assert ana.inside("demo", listing) == expected + "branch.topic.remote origin\n"
        ana.cordon("restart", "demo")
    assert "busy" in ana.denied("demo", "rm .git/config")
    assert "origin" not in (repository / ".git/config").read_text()


def test_husky_can_install_itself_again(ana, repository):
    ana.project(files={".husky/pre-commit": "true", ".husky/_/h": "host's"})
    ana.sh("git config core.hooksPath .husky/_")
    before = tree(repository)
    ana.sandbox("demo")
    script = "git config core.hooksPath .husky/_; cat .husky/_/h; echo new >.husky/_/h"
    assert ana.inside("demo", script) == "host's"
    assert "Read-only" in ana.denied("demo", "echo x >.husky/pre-commit")
    assert tree(repository) == before


COMMIT = "echo $RANDOM >file; git add -A; git commit -qm inside"
PRUNE = "git worktree prune --expire now; git -c gc.worktreePruneExpire=now gc -q --prune=now"


@pytest.mark.parametrize("how", ["run", "sandbox"])
@pytest.mark.parametrize("place", ["first", "project"])
def test_worktrees(ana, how, place):
    ana.sh("git worktree add -q ../first; git worktree add -q --detach ../second")
    ana.sh("cd ../second; echo unreferenced >file; git commit -qam detached; echo s >s; git add s")
    ana.write(f"{place}/.env", "SECRET")
    script = f"set -e; {COMMIT}; {PRUNE}; ! touch $(git rev-parse --git-path hooks)/x"
    if how == "run":
        ana.run_in(place, script)
    else:
        ana.cordon("sandbox", "demo", place)
        ana.sh("git worktree add -q ../third")
        ana.inside("demo", script)
        assert ana.sh("git -C ../third status --porcelain") == ""
    assert ana.sh(f"git -C ../{place} show --format=%s --name-only") == "inside\n\nfile\n"
    assert (
        ana.sh("cd ../second; git fsck --no-dangling; git show HEAD:file :s") == "unreferenced\ns\n"
    )
    assert "prunable" not in ana.sh("git -C ../first worktree list")


@pytest.mark.parametrize("how", ["run", "sandbox"])
@pytest.mark.parametrize("place, enter", [("project", "libs/sub"), ("project/libs/sub", ".")])
def test_submodules(ana, how, place, enter):
    ana.sh("git clone -q . ../origin")
    ana.sh("git -c protocol.file.allow=always submodule -q add ~/origin libs/sub; git commit -qm s")
    config = ana.home / "project/.git/modules/libs/sub/config"
    before = config.read_text()
    script = f"set -e; cd {enter}; {COMMIT}; git config a.b c"
    script += "; if touch $(git rev-parse --git-path hooks)/x || echo x >.git; then exit 1; fi"
    if how == "run":
        ana.run_in(place, script)
    else:
        ana.cordon("sandbox", "demo", place)
        ana.inside("demo", script)
    assert ana.sh("git -C libs/sub log -1 --format=%s") == "inside\n"
    assert config.read_text() == before


@pytest.mark.parametrize(
    "target", ["project/.git", "project/.git/worktrees/real", ".ssh", "fake/x"]
)
def test_a_pointer_that_is_not_returned_opens_nothing(ana, target):
    ana.sh("git worktree add -q ../real")
    ana.write(".ssh/key", "SECRET")
    ana.write("fake/.git", f"gitdir: {ana.home}/{target}\n")
    ana.write("fake/x/gitdir", f"{ana.home}/fake/.git\n")
    ana.write("fake/x/commondir", f"{ana.home}/.ssh\n")
    result = ana.run_in("fake", "echo ran; ls -d ~/project ~/.ssh || true")
    assert result.stdout == "ran\n"
    assert ("does not point back" in result.stderr) == (target != "fake/x")
