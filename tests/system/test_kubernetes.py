"""What only the back end kubernetes has. tests/host/node.py says what each namespace allows."""

import functools
import hashlib
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import engines
import internet
from harness import ENGINES_PROGRAMS, processes, root, send_signal, wait_for
from internet.servers import KEY

pytestmark = pytest.mark.parametrize("backend", ["kubernetes"])

HOST = "network: {mode: host}"


@pytest.fixture(autouse=True)
def on_the_cluster(ana, backend):
    engines.choose(ana, backend)


def admin(*argv, **options):
    return root.run("kubectl", "--kubeconfig=/srv/node/kubeconfig", *argv, **options).stdout


@functools.cache
def all_kinds():
    """But for events, which the cluster keeps for an hour."""
    kinds = admin("api-resources", "--namespaced", "--verbs=list", "-o=name").split()
    return ",".join(kind for kind in kinds if not kind.startswith("events"))


def objects(word, kinds=None):
    """Those that have that word anywhere, and not only those that Cordon has labelled."""
    listed = json.loads(admin("get", "-A", kinds or all_kinds(), "-o=json"))["items"]
    return [each for each in listed if word in json.dumps(each)]


def owner_label(user):
    return hashlib.sha256(f"u{user.uid}".encode()).hexdigest()[:16]


def kill_container(id):
    """As the kernel does with cgroup v2, where the kubelet sets memory.oom.group."""
    [pod] = objects(id, "pods")
    [status] = (each for each in pod["status"]["containerStatuses"] if each["name"] == "workspace")
    container = status["containerID"].split("/")[-1]
    listed = root.run("grep", "-sl", container, *Path("/proc").glob("[0-9]*/cgroup"), status=None)
    send_signal([int(path.split("/")[2]) for path in listed.stdout.split()], signal.SIGKILL)


def leave(user, number):
    """As the user's machine does when it is switched off."""
    pids = [pid for pid in user.programs(f"{ENGINES_PROGRAMS}|kubectl") if is_local(pid)]
    send_signal(pids, signal.SIGSTOP)
    send_signal(pids, number)
    send_signal(pids, signal.SIGCONT)
    wait_for(lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids), "their end")


def is_local(pid):
    return os.readlink(f"/proc/{pid}/ns/pid") == os.readlink("/proc/self/ns/pid")


def test_a_pod_is_restricted_and_rm_leaves_nothing(ana):
    ana.personal("kubernetes: {namespace: strict, tolerations: ['gpu=yes:NoSchedule']}")
    flags = "--node-selector=kubernetes.io/hostname=node", "--cpus=0.5", "--storage-size=1G"
    initializer = {".cordon/initializers/first.yaml": "install: touch ~/done"}
    ana.sandbox(
        "demo",
        HOST + "\nvolumes: [cache:/cache]\ninitializers: [first]\nenv: {ODD: '$(HOME) \"}'}",
        initializer,
        *flags,
    )
    id = ana.status("demo")["id"]
    [pod] = objects(id, "pods")
    assert pod["metadata"]["namespace"] == "strict"
    assert pod["spec"]["nodeSelector"]["kubernetes.io/hostname"] == "node"
    assert pod["spec"]["tolerations"][0]["value"] == "yes"
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {
        "cpu": "500m",
        "memory": str(4 << 30),
    }
    assert (
        ana.inside("demo", "echo $ODD; ls -A /run; rm ~/done && id -un")
        == f'$(HOME) "}}\n{ana.name}\n'
    )
    ana.denied("demo", "rm -f /.cordon/resident/guest", "Read-only")
    moved = ana.sandbox("demo", HOST, None, *flags, "--force", "--namespace=open", status=1)
    assert "cannot change from strict to open" in moved.stderr
    ana.cordon("stop", "demo")
    assert [each["kind"] for each in objects(id, "pods,pvc")] == ["PersistentVolumeClaim"]
    assert "in use by demo" in ana.refused("volume", "rm", "--yes", "cache")
    ana.cordon("rm", "--yes", "demo")

    # As on the daemon, a named volume stays until it is removed itself.
    assert json.loads(ana.cordon("volume", "ls", "--json").stdout) == [
        {"name": "cache", "workspaces": []}
    ]
    ana.cordon("volume", "rm", "--yes", "--if-exists", "--namespace=open", "cache")
    assert "already exists" in ana.refused("volume", "create", "cache")
    ana.cordon("volume", "rm", "--yes", "cache")
    wait_for(lambda: not objects(owner_label(ana)) + objects(id), "the end of its objects")
    assert not list(ana.own_state.rglob(f"*{id}*"))


@pytest.mark.parametrize("namespace, containers", [("open", 2), ("guarded", 1)])
def test_an_allow_list_holds_and_keys_stay_here(ana, world, namespace, containers):
    upstream = "https://allowed.test/v1"
    settings = f"""
        network: {{allow: [allowed.test]}}
        credentials:
          - {{secret: model, upstream: "{upstream}", url-env: API_URL, header: x-api-key}}
    """
    ana.cordon("secret", "set", "model", "--upstream", upstream, input=KEY)
    authority = {"ca.txt": (world / "ca.pem").read_text()}
    with internet.trusted():
        ana.sandbox("demo", settings, authority, f"--namespace={namespace}")
        (world / "requests").write_text("")
        ana.inside("demo", "curl -sS $API_URL/page")
    assert ["x-api-key", KEY] in json.loads((world / "requests").read_text())["headers"]
    [pod] = objects(ana.status("demo")["id"], "pods")
    assert len(pod["spec"]["containers"]) == containers
    assert KEY not in json.dumps(pod)
    root.run("grep", "-rqF", KEY, "/srv/node/volumes", "--exclude-dir=host", status=1)

    curl = "curl -fsS --cacert ca.txt"
    assert ana.inside("demo", f"{curl} {{http,https}}://allowed.test/page") == "hello\n" * 2
    (world / "questions").write_text("")
    assert (
        "refused other.test:443"
        in ana.shell("demo", f"{curl} https://other.test", status=22).stderr
    )
    assert "other.test" not in (world / "questions").read_text()
    # One connection to the proxy, and two hosts.
    both = ana.shell("demo", f"{curl} http://{{allowed,other}}.test/page", status=22)
    assert both.stdout == "hello\n" and "refused other.test:80" in both.stderr
    direct = "curl -fsS --noproxy '*' http://203.0.113.10/page"
    ana.cordon("create", "control", "--network=host", f"--namespace={namespace}")
    assert ana.inside("control", direct) == "hello\n"
    ana.denied("demo", f"{direct} -m 1", "connect|timed out")
    ana.cordon("net", "allow", "demo", "other.test")
    assert ana.inside("demo", f"{curl} https://other.test/page") == "hello\n"


def test_a_boundary_that_cannot_be_proved_is_refused(ana):
    def refusal(namespace):
        flags = "--network=none", f"--namespace={namespace}"
        result = ana.run_in(namespace, "echo ran", *flags, status=125)
        assert result.stdout == "" and "cannot enforce network.mode: none" in result.stderr
        return result.stderr

    owner = owner_label(ana)
    wide = {
        "podSelector": {"matchLabels": {"cordon.owner": owner}},
        "policyTypes": ["Egress"],
        "egress": [{"to": [{"ipBlock": {"cidr": "203.0.113.0/24"}}]}],
    }
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "spec": wide}
    admin("-n=guarded", "create", "-f-", input=json.dumps(policy | {"metadata": {"name": owner}}))
    ana.project("workspace: {image: localhost/other}")
    assert "workspace.image" in ana.run_in("project", "true", status=125).stderr
    with ThreadPoolExecutor() as pool:
        unenforced, opened = pool.map(refusal, ["strict", "guarded"])
    assert "still reaches its API service" in unenforced and "--network host" in unenforced
    assert f"the NetworkPolicy {owner} opens" in opened


def test_a_stacks_members_reach_each_other_and_nothing_else(ana):
    serve = (
        "perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalPort => 8000, Listen => 5);"
    )
    serve += " print {$s->accept} $ENV{CORDON_WORKSPACE} while 1'"
    settings = {
        "workspace": {"service-command": serve, "health-check": ": </dev/tcp/127.0.0.1/8000"},
        "network": {"mode": "none"},
        "sandboxes": [{"name": "a"}, {"name": "b"}],
    }
    ana.sandbox("demo", json.dumps(settings), None, "--namespace=guarded")
    for member in ("demo-a", "demo-b"):
        ana.cordon("wait", member)
    for one, other in ("ab", "ba"):
        assert ana.inside(f"demo-{one}", f"cat </dev/tcp/{other}/8000") == f"demo-{other}"
    ana.shell("demo-a", "timeout 1 bash -c ': </dev/tcp/$KUBERNETES_SERVICE_HOST/443'", status=124)
    ana.cordon("rm", "--yes", "demo")
    assert not objects(owner_label(ana), "pvc,networkpolicies")


def test_each_failure_to_start_gives_its_cause(ana):
    causes = {
        "--node-selector=absent=yes": "cannot be scheduled: 0/1 nodes are available",
        "--image=localhost/absent": "cannot pull the image localhost/absent",
        "--namespace=small": "exceeded quota",
        "--namespace=default": "role.yaml",
        "--storage-class=absent": "claim gets no volume",
        "--runtime-class=absent": 'RuntimeClass "absent" not found',
        "--context=absent": "absent",
        "--tasks=100": "cannot enforce limits.tasks",
    }

    def cause_of(number, flag):
        return ana.refused("create", f"w{number}", "--network=host", flag)

    with ThreadPoolExecutor(len(causes)) as pool:
        messages = list(pool.map(cause_of, range(len(causes)), causes))
    for message, cause in zip(messages, causes.values()):
        assert cause in message
    assert ana.names() == []


def test_the_service_goes_on_while_its_machine_is_away(ana):
    settings = """
        network: {mode: none}
        sandbox: {mount-at: ~/deep/work}
        workspace:
          service-command: echo run >>runs; echo "run $(wc -l <runs)"; exec sleep 7201
          health-check: test ! -e sick-$(wc -l <runs)
          health-interval: 0.1
          health-grace: 0
          restart: unhealthy
    """
    ana.sandbox("demo", settings)
    ana.cordon("wait", "demo")
    # A link in its place would lead the next pod's mount over the guest.
    ana.denied("demo", "mv ~/deep ~/other", "busy")
    pod = f"cordon-{ana.status('demo')['id']}-0"

    def await_new_run(old):
        return wait_for(lambda: set(processes("^sleep 7201")) - old, "another run")

    first = await_new_run(set())
    leave(ana, signal.SIGTERM)
    assert set(processes("^sleep 7201")) == first
    admin("-n=open", "exec", pod, "-c=workspace", "--", "touch", "/home/clanker/sick-1")
    second = await_new_run(first)
    admin("-n=open", "delete", "pod", pod, "--wait=false")
    third = await_new_run(second)

    ana.cordon("wait", "demo")
    wait_for(lambda: "run 3" in ana.cordon("logs", "demo").stdout, "the log")
    log = ana.cordon("logs", "demo").stdout
    assert [log.count(f" run {number}\n") for number in (1, 2, 3)] == [1, 1, 1]
    assert "cordon: unhealthy" in log and set(processes("^sleep 7201")) == third
    ana.denied("demo", "exec 3<>/dev/tcp/$KUBERNETES_SERVICE_HOST/443", "unreachable")
    ana.cordon("service", "demo", "stop")
    assert not processes("^sleep 7201")


def test_a_lost_connection_is_named_and_mended(ana):
    ana.sandbox("demo", HOST + "\nworkspace: {service-command: exec sleep 7202}")
    service = wait_for(lambda: processes("^sleep 7202"), "the service")
    with ana.start_command("demo", "echo kept >file; echo ready; sleep 7203") as client:
        send_signal(ana.programs("kubectl"), signal.SIGSTOP)
        assert client.wait() == 125
        assert "connection to the workspace is lost" in client.stderr.read()
    assert ana.inside("demo", "cat file") == "kept\n"
    wait_for(lambda: not processes("^sleep 7203"), "the hang-up")
    assert processes("^sleep 7202") == service
    assert ana.status("demo")["service"]["restarts"] == 0

    with ana.start_command("demo", "echo ready; sleep 7203") as client:
        kill_container(ana.status("demo")["id"])
        assert "container workspace ended with exit code 137" in client.stderr.read()
    assert ana.inside("demo", "cat file") == "kept\n"


@pytest.mark.parametrize("end", ["memory", "eviction"])
def test_a_runs_changes_outlast_its_container(ana, end):
    """The runtime blames memory for a container's end if anything in it was killed for that."""
    hog = "perl -e '$x = q(a) x (200 << 20)'" if end == "memory" else ":"
    script = f"echo work >made; {hog}; echo $CORDON_WORKSPACE_ID; sleep 7205"
    flags = "--memory=96M", "--namespace=open" if end == "memory" else "--namespace=guarded"
    argv = "cordon", "run", "--yes", *flags, "--", "bash", "-c", script
    with ana.spawn(*argv, cwd=ana.mkdir("project")) as client:
        id = client.stdout.readline().strip()
        if end == "memory":
            kill_container(id)
        else:
            admin("-n=guarded", "delete", "pods", f"-l=cordon.id={id}", "--wait=false")
        said = client.stderr.read()
        assert client.wait() == (137 if end == "memory" else 125)
    assert ("workspace's processes ended with it" if end == "memory" else "being replaced") in said
    # A cluster that is too slow for the run's own fetch must lose nothing either.
    for kept in ana.names() if "the changes are kept" in said else []:
        wait_for(lambda: ana.cordon("apply", kept, status=None).returncode == 0, "the apply")
    assert ana.sh("cat made") == "work\n"


def test_a_throwaway_is_collected_without_its_machine(ana):
    script = "echo $CORDON_WORKSPACE_ID; sleep 7204"
    argv = "run", "--namespace=guarded", "--idle-timeout=10", "--", "bash", "-c", script
    with ana.spawn("cordon", *argv, cwd=ana.mkdir("project")) as client:
        id = client.stdout.readline().strip()
        assert {each["kind"] for each in objects(id)} == {
            "Job",
            "Pod",
            "NetworkPolicy",
            "PersistentVolumeClaim",
        }
        leave(ana, signal.SIGKILL)
        client.kill()
    wait_for(lambda: not objects(id), "the end of its objects")


def test_another_machine_finds_and_uses_it(ana, bob):
    ana.sandbox(
        "demo", HOST + "\nenv: {GREETING: hello}", {"file": "text"}, "--env=OWN", env={"OWN": "x"}
    )
    engines.choose(bob, "kubernetes")
    assert bob.names() == []
    engines.prepare_kubernetes(bob, login=ana)
    [listed] = json.loads(bob.cordon("ls", "--json").stdout)
    assert (listed["name"], listed["state"], listed["project"]) == ("demo", "running", "")
    assert bob.inside("demo", "cat file; echo $GREETING$OWN $HOME") == f"texthello {ana.home}\n"
    assert "made on another machine" in bob.refused("edit", "demo", "--host-port=22")
    bob.cordon("stop", "demo")
    ana.wait_for_status("demo", lambda status: status["state"] != "running", "the stop")
    assert bob.inside("demo", "cat file") == "text"
    # Under another login it is forgotten, and not deleted.
    engines.prepare_kubernetes(bob)
    assert bob.names() == [] and objects(listed["id"], "statefulsets")
