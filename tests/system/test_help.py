"""What a newcomer meets first: the list of verbs, tables, and exec with no name."""


def test_exec_and_run_load_no_library_for_tables(ana):
    assert "smartcols" not in ana.sh("ldd $(command -v cordon)")
