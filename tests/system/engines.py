"""Rootless podman and Docker, each with a tiny image of this host's own programs."""

import json
import re
from pathlib import Path

from harness import root, systemctl

IMAGE = "localhost/tiny"
REMOTE_DOCKER = {"DOCKER_HOST": "tcp://127.0.0.1:2375"}
PROGRAMS = """bash cat chmod chown cp dirname du env grep head id ls mkdir mktemp mv
    realpath rm rmdir sleep stty tail tar touch
    true tty unshare perl""".split()


def tiny_tarball():
    tarball = Path("/srv/tiny.tar")
    if not tarball.exists():
        programs = [f"/usr/bin/{name}" for name in PROGRAMS]
        libraries = {
            "/usr" + path.removeprefix("/usr")
            for path in re.findall(r"/\S*\.so\S*", root.run("ldd", *programs).stdout)
        }
        perl = "/usr/lib/x86_64-linux-gnu/perl-base"
        root.run("tar", "-chf", tarball, "--hard-dereference", *programs, *libraries, perl)
        root.run(
            "tar", "-rf", tarball, "--no-recursion", "/bin", "/lib", "/lib64", "/etc/passwd", "/tmp"
        )
    return tarball


def import_image(user, engine):
    user.run(engine, "import", "--change", "ENV FLAVOUR=tiny", tiny_tarball(), IMAGE)


def prepare_podman(user):
    store = user.mkdir(f"/srv/podman-{user.name}")
    user.write(
        ".config/containers/storage.conf", f'[storage]\ndriver = "overlay"\ngraphroot = "{store}"\n'
    )
    import_image(user, "podman")


def prepare_docker(user):
    settings = Path("/etc/docker/daemon.json")
    if not settings.exists():
        settings.parent.mkdir(exist_ok=True)
        settings.write_text(
            json.dumps({"data-root": "/srv/docker", "bridge": "none", "iptables": False})
        )
        Path("/etc/default/docker").write_text(
            f'DOCKER_OPTS="-H {REMOTE_DOCKER["DOCKER_HOST"]} --tls=false"\n'
        )
        systemctl("start", "docker")
        import_image(root, "docker")
    root.run("/usr/sbin/usermod", "-aG", "docker", user.name)
