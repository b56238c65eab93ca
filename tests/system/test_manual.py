"""The manual, against the product."""

import re
from pathlib import Path

import pytest

import manual


@pytest.mark.needs("host-system", "gate", "live-files")
def test_each_command_of_the_first_pages_works(ana, repository, terminal):
    """A newcomer types what the README and getting-started.md show, in order."""
    ana.write("project/Makefile", "test:\n\ttest -s file\n")
    ana.write("project/.env", "TOKEN=made-up\n")
    ana.write(".ssh/id_ed25519", "made-up\n")
    window = terminal()
    for step in manual.steps("system"):
        if isinstance(step, manual.ProjectFile):
            ana.project(step.text)
            continue
        window.type(f'{step.text}; echo "[ended with $?]"\n')
        seen = ""
        while not (seen := seen + window.expect(r"\[y/N\]|\[ended with \d+\]"))[-2].isdigit():
            window.type("y\n")
        if step.output is None:
            assert seen.endswith("[ended with 0]"), seen
        else:
            shown = "\r\n".join(step.output).replace("/home/ana", str(ana.home))
            assert f"{shown}\r\n" in seen
    assert (repository / ".cordon.yaml").exists() and "demo" not in ana.names()


@pytest.mark.daemon
def test_each_verb_and_flag_is_in_the_manual(ana):
    pages = {page.name: page.read_text() for page in Path("/src/docs").glob("*.md")}
    verbs = re.findall(r"(?m)^  ([a-z-]+) ", ana.cordon("--help").stdout)
    assert "run" in verbs
    assert [verb for verb in verbs if not re.search(f"`{verb}[ `]", pages["commands.md"])] == []
    helps = "".join(ana.cordon(verb, "--help").stdout for verb in verbs)
    flags = set(re.findall(r"(?m)^  (?:-\w, )?--([a-z-]+)", helps))
    named = re.findall(r"--([a-z-]+)", "".join(pages.values()))
    keys = re.findall(r"(?m)^ *([a-z-]+):", pages["project-file.md"])
    # A key's flag is its name, or for some lists the singular.
    assert "raw" in flags and flags - {*named, *keys, *(key[:-1] for key in keys)} == set()
