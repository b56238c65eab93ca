"""What a newcomer meets first: the list of verbs, tables, and exec with no name."""

import re


def test_help_leads_with_five_verbs_and_groups_the_rest(ana):
    groups = re.findall(r"^(.+):\n((?:  .+\n)+)", ana.cordon("--help").stdout, re.M)
    verbs = [re.findall(r"^  (\w+)", lines, re.M) for _, lines in groups]
    assert groups[0][0] == "Start here"
    assert verbs[0] == ["run", "explain", "init", "sandbox", "exec"]
    assert max(map(len, verbs)) <= 8
    assert sum(verbs, []) == ana.cordon("--complete", "").stdout.split()


def test_exec_and_run_load_no_library_for_tables(ana):
    assert "smartcols" not in ana.sh("ldd $(command -v cordon)")
