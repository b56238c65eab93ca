"""The advice after a registry has refused a tool works as it is printed. The tool's settings stay
as they are outside, and its lock file has the registry's own URLs. npm meets Verdaccio in
test_programs.py."""

import json
import re
from typing import NamedTuple

import pytest

import developer
import mirror
from harness import root
from internet.servers import GIT_LOGIN, KEY
from tools import POM, PYPROJECT

pytestmark = [pytest.mark.home, pytest.mark.usefixtures("network_policy")]

PRIVATE, PUBLIC = "https://allowed.test/v1", "https://other.test"
LOGIN = GIT_LOGIN.split()[1]
INDEX = f"https://x-access-token:{KEY}@allowed.test/v1/simple"
# A tool that has its own file of CAs trusts no others.
NPMRC = f"""
    registry={PUBLIC}/npm/
    @corp:registry={PRIVATE}/npm/
    //allowed.test/v1/npm/:_authToken={KEY}
    cafile=HOME/ca.pem
    audit=false
    update-notifier=false
    """
QUICK_JVM = "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1"
GREET = "node node_modules/open >&2; node node_modules/@corp/own"


class Case(NamedTuple):
    programs: str
    files: dict
    secret: str
    add: str  # Adds the private package to a new project.
    use: str  # Installs from the lock file with an empty cache, and runs the package.
    lock: str = ""
    unkeyed: str = ""  # Goes before `add` when it is to fail.
    flags: tuple = ()


CASES = {
    "pnpm": Case(
        "node pnpm",
        {".npmrc": NPMRC},
        KEY,
        "echo {} >package.json; pnpm add --lockfile-only @corp/own open",
        f"pnpm install --frozen-lockfile; {GREET}",
        "pnpm-lock.yaml",
    ),
    "yarn": Case(
        "node yarn",
        {".npmrc": NPMRC, ".yarnrc": f'registry "{PUBLIC}/npm/"\ndisable-self-update-check true'},
        KEY,
        "echo {} >package.json; yarn add @corp/own open",
        f"rm -r node_modules; yarn install --frozen-lockfile --cache-folder /tmp/empty; {GREET}",
        "yarn.lock",
    ),
    "berry": Case(
        "node berry",
        {
            ".yarnrc.yml": f"""
                npmRegistryServer: "{PRIVATE}/npm"
                npmAuthToken: {KEY}
                npmAlwaysAuth: true
                enableTelemetry: false
                nodeLinker: node-modules
                """
        },
        KEY,
        "echo {} >package.json; yarn add @corp/own@1.0.0",
        "node node_modules/@corp/own",
    ),
    "pip": Case(
        "pip",
        {".config/pip/pip.conf": f"[global]\nindex-url = {INDEX}\nno-input = true\n"},
        LOGIN,
        "pip install --disable-pip-version-check --target lib own",
        "PYTHONPATH=lib lib/bin/own",
    ),
    "uv": Case(
        "uv",
        {".config/uv/uv.toml": f'[[index]]\nurl = "{INDEX}"\ndefault = true\n'},
        LOGIN,
        PYPROJECT + "uv add --no-sync own",
        "uv sync --locked --no-cache; .venv/bin/own",
        "uv.lock",
    ),
    "poetry": Case(
        "poetry",
        {
            ".config/pypoetry/config.toml": "[keyring]\nenabled = false\n",
            ".config/pypoetry/auth.toml": f'[http-basic.corp]\nusername="x"\npassword="{KEY}"\n',
        },
        LOGIN,
        PYPROJECT
        + f"""printf '[[tool.poetry.source]]\nname="corp"\nurl="{PRIVATE}/simple"\n' \
            >>pyproject.toml; python3 -m venv --without-pip .venv; poetry add own""",
        ".venv/bin/own",
        "poetry.lock",
    ),
    "cargo": Case(
        "rust",
        {
            ".cargo/config.toml": f"""
                [registry]
                global-credential-providers = ["cargo:token"]
                [registries.my-corp]
                index = "sparse+{PRIVATE}/cargo/"
                """,
            ".cargo/credentials.toml": f'[registries.my-corp]\ntoken = "Bearer {KEY}"\n',
        },
        f"Bearer {KEY}",
        """[ -e src ] || cargo init --vcs none --name app; cargo add --registry my-corp ours
        echo "fn main() { ours::hello() }" >src/main.rs""",
        "cargo run",
        "Cargo.lock",
    ),
    "go": Case(
        "go",
        {
            ".config/go/env": f"GOPROXY={PRIVATE}/go\nGONOSUMDB=example.test\n",
            ".netrc": f"machine allowed.test login x-access-token password {KEY}\n",
        },
        LOGIN,
        "echo module app >go.mod; go mod download example.test/own@v1.0.0",
        "cat ~/go/pkg/mod/example.test/own@v1.0.0/main.go",
    ),
    "maven": Case(
        "java maven",
        {
            ".m2/settings.xml": f"""<settings>
                <servers><server><id>corp</id><password>{KEY}</password></server></servers>
                <mirrors><mirror>
                  <id>corp</id><mirrorOf>*</mirrorOf><url>{PRIVATE}/maven</url>
                </mirror></mirrors></settings>"""
        },
        LOGIN,
        f"P=own; {POM} mvn --batch-mode --update-snapshots validate",
        "",
        # The JDK does not know the mock's CA, and would not get as far as the refusal.
        unkeyed="export MAVEN_ARGS=-Daether.connector.https.securityMode=insecure;",
    ),
    "gradle": Case(
        "java gradle",
        {
            ".gradle/gradle.properties": f"otherPassword=1\ncorpUsername=me\ncorpPassword={KEY}\n",
            "project/build.gradle": f"""
                repositories {{ maven {{
                    name = 'corp'; url = '{PRIVATE}/maven'; credentials(PasswordCredentials)
                }} }}
                configurations {{ needed }}
                dependencies {{ needed 'test:own:1.0.0@pom' }}
                println configurations.needed.singleFile.text
                """,
        },
        LOGIN,
        "gradle --quiet --no-daemon",
        "",
        unkeyed=f"export {QUICK_JVM};",
        # The user's own options for the JVM must not take the place of its CAs.
        flags=("--env", QUICK_JVM),
    ),
}


@pytest.fixture(scope="module")
def registries(world):
    private = mirror.npm("@corp/own", PRIVATE) | mirror.cargo("ours", PRIVATE)
    for kind in (mirror.pypi, mirror.go, mirror.maven):
        private |= kind("own", PRIVATE)
    settings = json.loads(private["cargo/config.json"]) | {"auth-required": True}
    private["cargo/config.json"] = json.dumps(settings)
    files = {f"v1/{path}": data for path, data in private.items()} | mirror.npm("open", PUBLIC)
    for path, data in files.items():
        path += "index.html" * path.endswith("/")
        root.mkdir((world / "www" / path).parent)
        (world / "www" / path).write_bytes(data.encode() if isinstance(data, str) else data)
    return world / "requests"


def follow_advice(user, project, script, secret):
    said = user.run_in(project, script, status=None)
    assert said.returncode != 0 and "cordon secret set" in said.stderr, said.stdout + said.stderr
    # Where only the project names the server, the user must.
    advice = re.sub(r"\bURL\b", PRIVATE, said.stderr)
    [command] = re.findall(r"cordon secret set .*", advice)
    user.run(*command.split(), input=secret)
    settings = re.findall(r"(?m)^ +((?:credentials|env): .*)", advice)
    user.write(f"{project}/.cordon.yaml", "\n".join(settings))


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_advice_works(case, registries, world):
    with developer.with_programs(*case.programs.split()) as user:
        user.write("ca.pem", (world / "ca.pem").read_text())
        for path, text in case.files.items():
            user.write(path, text.replace("HOME", str(user.home)))
        follow_advice(user, "project", case.unkeyed + case.add, case.secret)
        registries.write_text("")
        secrets = "|".join(f"[{text[0]}]{text[1:]}" for text in (KEY, LOGIN))
        script = f"""{case.add}\n{case.use}\necho searched; env >environment
            find ~/ . /tmp -type f -links 1 -print0 | xargs -0 grep -lsE '{secrets}' || true"""
        flags = ("--yes", "--allow", "other.test", *case.flags)
        printed = user.run_in("project", script, *flags).stdout
        assert "hello from" in printed and printed.endswith("searched\n")
        if case.lock:
            assert PRIVATE in (user.home / "project" / case.lock).read_text()
    for line in registries.read_text().splitlines():
        is_private = json.loads(line)["path"].startswith("/v1/")
        assert (KEY in line or LOGIN in line) == is_private, line
