"""What makes the command line easy: init, names that are left out, help and completion."""

import re

import pytest

from harness import root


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
@pytest.mark.needs("gate")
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


@pytest.mark.needs("gate", "ports")
def test_the_name_may_be_left_out_inside_a_project(ana, demo):
    here = {"cwd": ana.mkdir("project/sub")}
    assert ana.cordon("exec", "--raw", "--", "echo", "--", "x", **here).stdout == "-- x\n"
    assert ana.cordon("exec", demo, "echo", "--", "x").stdout == "-- x\n"
    ana.cordon("net", "deny", "a.test", **here)
    assert ana.cordon("port", "3458", **here).stdout == "3458:3458\n"
    ana.cordon("cp", ":.cordon.yaml", "copy", **here)
    for argv in (
        "status",
        "logs",
        "net log",
        "wait",
        "windows",
        "service status",
        "edit --env=A=1",
    ):
        ana.cordon(*argv.split(), **here)
    assert "rule is missing" in ana.cordon("net", "allow", demo, status=2, **here).stderr
    assert "none belongs" in ana.refused("stop")
    ana.sandbox("second")
    assert "demo, second" in ana.refused("stop", **here)
    ana.cordon("rm", "second", "--yes")
    ana.cordon("rm", "--yes", **here)
    assert ana.names() == []


def test_every_verb_has_examples_and_takes_yes(ana):
    verbs = re.findall(r"^  ([\w-]+) ", ana.cordon("--help").stdout, re.M)
    assert len(verbs) >= 26
    for verb in verbs:
        text = ana.cordon(verb, "--yes", "--help").stdout
        assert f"Examples:\n  cordon {verb}" in text
        for flag in re.findall(r" (--?[a-z][\w-]*)", text.split("Examples:")[1]):
            assert re.search(rf"^  (-\w, )?{flag}\b", text, re.M), (verb, flag)
    assert "Did you mean --memory?" in ana.cordon("create", "x", "--memroy=1G", status=2).stderr
    assert "--mount PATH:PATH:ro" in ana.cordon("edit", "x", "--ro", "/srv", status=2).stderr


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
@pytest.mark.needs("no-network")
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
