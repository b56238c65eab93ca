"""make-man.py PAGE.SECTION VERSION: prints a manual page, made from docs/ and dbus/."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

DOCS = Path(__file__).resolve().parent


def body(page: str) -> str:
    return "## Description" + (DOCS / page).read_text().partition("\n")[2].join("\n\n")


def section(page: str, title: str, new_title: str) -> str:
    text = (DOCS / page).read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    return f"## {new_title}\n{text}\n"


def prose(comment: str) -> str:
    return re.sub(r"([*_<`\[])", r"\\\1", re.sub(r"(?m)^ +", "", comment.strip()))


def signature(member: ElementTree.Element) -> str:
    arguments = ", ".join(
        f"{'out ' * (arg.get('direction') == 'out')}{arg.get('type')} {arg.get('name')}"
        for arg in member.iter("arg")
    )
    rest = f": {member.get('type')}" if member.tag == "property" else f"({arguments})"
    return f"{member.tag} **{member.get('name')}**`{rest}`"


def interfaces() -> Iterator[str]:
    text = (DOCS.parent / "dbus/org.cordon.Cordon1.xml").read_text()
    yield "## Description\n\n" + prose(text.split("<!--")[1].split("-->")[0])
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    for interface in ElementTree.fromstring(text, parser).iter("interface"):
        yield f"## {interface.get('name')}"
        comment = ""
        for member in interface:
            if member.tag in ("method", "property", "signal"):
                yield f"{signature(member)}\n\n" + re.sub("(?m)^", "> ", comment)
            comment = "" if member.get("name") else prose(member.text or "")


PAGES = {
    "cordon.1": ("sandboxed workspaces for coding agents", body("commands.md")),
    "cordond.8": ("the daemon behind Cordon's workspaces", body("administration.md")),
    "cordon.yaml.5": ("Cordon's project file and personal settings", body("project-file.md")),
    "cordond.yaml.5": (
        "the administrator's policy for Cordon",
        section("administration.md", "The administrator's file", "Description")
        + section("network.md", "For administrators", "The network"),
    ),
    "org.cordon.Cordon1.5": ("Cordon's D-Bus API", "\n\n".join(interfaces())),
}


def main(page: str, version: str) -> None:
    name, _, number = page.rpartition(".")
    summary, text = PAGES[page]
    others = ", ".join("**{}**({})".format(*each.rsplit(".", 1)) for each in PAGES if each != page)
    whole = f"## Name\n\n{name} - {summary}\n\n{text}\n## See also\n\n{others}\n\n"
    whole += "The whole manual is in share/doc/cordon, under Cordon's prefix.\n"
    whole = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", whole)
    whole = re.sub("(?m)^## (.*)", lambda head: f"# {head[1].upper()}", whole).replace(
        "\n### ", "\n## "
    )
    facts = {"title": name.upper(), "section": number, "source": f"Cordon {version}"}
    options = [f"-M{key}={value}" for key, value in facts.items()]
    argv = ["lowdown", "-s", "-Tman", "--out-no-smarty", "--parse-no-metadata", *options]
    # In a table's code, lowdown would keep the backslash before a bar.
    roff = subprocess.check_output(argv, input=whole.replace("\\|", "ESCAPEDBAR").encode())
    sys.stdout.buffer.write(roff.replace(b"ESCAPEDBAR", b"|"))


if __name__ == "__main__":
    main(*sys.argv[1:])
