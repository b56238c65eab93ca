"""Which tests apply to a back end. The table in docs/backends.md says what each one can do."""

import zlib
from pathlib import Path

import pytest

from harness import DAEMON, HAS_CONTROLLERS

BLOCKS = Path("/src/docs/backends.md").read_text().split("\n\n")
TABLE = next(block for block in BLOCKS if block.startswith("| Ability |"))
HEAD, _, *ROWS = (
    [cell.strip(" `") for cell in line.strip("|").split("|")] for line in TABLE.splitlines()
)
BACKENDS = HEAD[2:]
CAN = {name: [row[0] for row in ROWS if row[2 + at] == "yes"] for at, name in enumerate(BACKENDS)}
ABILITIES = {row[0] for row in ROWS}
# These have copies of the user's files, and need a host of their own, so their tests run only with
# --backend. Most shared tests look at those files from outside; the mark `far` is on some that
# do not.
FAR = [name for name in BACKENDS if "files" in CAN[name] and "mounts" not in CAN[name]]

# A test that uses one of these needs no mark for it.
DAEMONS_FIXTURES = {"policy", "polkit_rule", "small_image", "oci_layout"}
GATES_FIXTURES = {"network_policy"}


def abilities_here(backend):
    abilities = set(CAN[backend])
    return abilities if HAS_CONTROLLERS else abilities - {"limits"}


def needs_of(test):
    needs = {name for mark in test.iter_markers("needs") for name in mark.args}
    if unknown := needs - ABILITIES:
        raise pytest.UsageError(f"{test.nodeid}: docs/backends.md has no ability {unknown}")
    return needs | ({"gate"} if GATES_FIXTURES & set(test.fixturenames) else set())


def named_backend(test):
    """A test with the parameter `backend` is about that one, and chooses it itself."""
    return test.callspec.params.get("backend") if hasattr(test, "callspec") else None


def applies(test, backend, share):
    """With no back end, all do: the daemon's, and those that name their own."""
    needs = needs_of(test)
    if named_backend(test) and (backend or named_backend(test) in FAR):
        return named_backend(test) == backend
    # By its name, so that a new test changes nothing for the others.
    is_in_share = zlib.crc32(f"{backend} {test.nodeid}".encode()) % share == 0
    if backend in (None, DAEMON):
        return is_in_share or not test.get_closest_marker("both_kernels")
    is_daemons = any(test.get_closest_marker(name) for name in ("daemon", "own_backend"))
    if is_daemons or DAEMONS_FIXTURES & set(test.fixturenames):
        return False
    if backend in FAR and not test.get_closest_marker("far"):
        return False
    return is_in_share and needs <= abilities_here(backend)
