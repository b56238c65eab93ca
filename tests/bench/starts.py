"""Times a command in a new sandbox, beside its peers."""

import itertools
import os
import sys
import tempfile
import time

from timing import BWRAP, PODMAN_RUN, command, milliseconds, print_table, ratios_at_most

SYSTEMD_RUN = f"""systemd-run --quiet --wait --pipe --collect --uid={os.getuid()}
    -p NoNewPrivileges=yes -p PrivateNetwork=yes -p PrivateTmp=yes -p PrivateDevices=yes
    -p ProtectSystem=strict -p ProtectHome=tmpfs -p ProtectKernelTunables=yes
    -p ProtectControlGroups=yes -p SystemCallFilter=@system-service"""
ROUNDS = 40


def main() -> int:
    run = command("cordon run -- true")
    stop_spare_keeper = command(f"systemctl stop cordon-u{os.getuid()}*.slice")
    peers = {
        "podman run": command(f"{PODMAN_RUN} localhost/tiny true"),
        "systemd-run": command(f"{SYSTEMD_RUN} true"),
        "bwrap true": command(f"{BWRAP} true"),
    }
    works = {"run, first": run, "run, again": run} | peers
    samples: dict[str, list[float]] = {name: [] for name in works}
    for _, name in itertools.product(range(ROUNDS), works):
        if name == "run, first":
            os.chdir(tempfile.mkdtemp(dir=os.environ["HOME"]))
            stop_spare_keeper()
        # Longer for the others, so that none pays for a neighbour's clean-up.
        time.sleep(0.1 if name == "run, again" else 0.3)
        samples[name].append(milliseconds(works[name]))
    return not ratios_at_most(
        print_table(samples),
        ("run, first", "podman run", 1 / 3),
        ("run, first", "systemd-run", 2 / 3),
        ("run, again", "systemd-run", 1 / 3),
    )


if __name__ == "__main__":
    sys.exit(main())
