"""A real cluster on one machine. Each node has its own files, and its own network with no route out."""

import concurrent.futures
import contextlib
import ctypes
import os
import shutil
import subprocess

import httpx
import psutil

from tests.mock_model import MockServer
from tests.projects import NOVA, Nova

TOKEN = "a-token-for-this-cluster"
IPS = {"laptop": "10.77.0.1", "head": "10.77.0.2", "worker": "10.77.0.3", "sandbox": "10.77.0.4"}
DASHBOARD = f"http://{IPS['head']}:8265"
CLONE_NEWNET = 0x40000000


def is_possible():
    return (
        all(map(shutil.which, ("ip", "nsenter", "bwrap"))) and not subprocess.run(["unshare", "-nm", "true"]).returncode
    )


class Network:
    """Namespaces on a bridge, which is in the first. With a folder to `hide`, the others do not see what is in it."""

    def __init__(self, names, hide=None):
        self._holders = {}
        for name in names:
            hiding = f"mount -t tmpfs none '{hide}' && " * bool(hide and name != "laptop")
            script = f"{hiding}ip link set lo up && echo && exec cat"
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._holders[name] = holder = subprocess.Popen(["unshare", "-nm", "sh", "-c", script], **pipes)
            holder.stdout.readline()
            if name == "laptop":
                self.ip(name, "link add eth0 type bridge")
            else:
                self.ip("laptop", f"link add {name} master eth0 up type veth peer name eth0 netns {holder.pid}")
            self.ip(name, f"address add {IPS[name]}/24 dev eth0")
            self.ip(name, "link set eth0 up")

    def enter(self, name, files=True):
        return ["nsenter", "-t", str(self._holders[name].pid), "-n", *["-m"] * (files and name != "laptop")]

    def ip(self, name, words):
        subprocess.run([*self.enter(name), "ip", *words.split()], check=True)

    def inside(self, name, work):
        """On a thread that is in that node's network."""

        def there():
            with open(f"/proc/{self._holders[name].pid}/ns/net") as network:
                assert not ctypes.CDLL(None).setns(network.fileno(), CLONE_NEWNET)
            return work()

        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            return pool.submit(there).result()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for holder in self._holders.values():
            holder.communicate()


class Cluster(Network):
    def __init__(self, folder):
        super().__init__(IPS, folder)
        self.folder, self.nodes, self.server = folder, {}, self.inside("head", MockServer)
        self.nova = Nova(folder, RAY_AUTH_TOKEN=TOKEN, NOVA_CLUSTER=DASHBOARD, SPT_NOENV="1")

    def start(self, *names):
        """Every node is offered the key. Only the head may keep it."""
        for name in names:
            options = ["--ip", IPS[name]] + ["--address", f"{IPS['head']}:6379"] * (name != "head")
            options += ["--tier", "process"] * (name == "sandbox")
            env = self.nova.env | self.server.env | {"NOVA_CACHE": str(self.folder / "cache"), "NODE": name}
            command = [*self.enter(name), NOVA, "node", name, *options]
            self.nodes[name] = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)
        for name in names:
            assert any(line.startswith(("Joined", "Nodes join")) for line in self.nodes[name].stdout)

    def processes(self, name):
        network = os.readlink(f"/proc/{self._holders[name].pid}/ns/net")
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(OSError):
                found += [process] * (os.readlink(f"/proc/{process.pid}/ns/net") == network)
        return [process for process in found if process.pid != self._holders[name].pid]

    def kill(self, name):
        for process in self.processes(name):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.nodes.pop(name).communicate()

    def __call__(self, *args, **options):
        return self.nova.json(*args, before=self.enter("laptop"), **options)

    def get(self, url):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        return self.inside("laptop", lambda: httpx.get(url, headers=headers, timeout=60, trust_env=False))

    def listed(self, kind):
        """As the dashboard has them, each with the name of its node."""
        nodes, rows = (
            self.get(f"{DASHBOARD}/api/v0/{each}?detail=1&limit=5000").json()["data"]["result"]["result"]
            for each in ("nodes", kind)
        )
        names = {node["node_id"]: next(name for name in IPS if IPS[name] == node["node_ip"]) for node in nodes}
        return [row | {"node": names.get(row["node_id"])} for row in rows]

    def __exit__(self, *_):
        for node in self.nodes.values():
            node.terminate()
        for node in self.nodes.values():
            node.communicate()
        super().__exit__()
        self.server.shutdown()
