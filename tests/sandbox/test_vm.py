"""What the vm tier adds to the contract in test_tiers.py. Each new kind of machine costs a boot, so few are used."""

import os
import shutil
import signal
import socket
import threading
import time
import venv
from concurrent.futures import ThreadPoolExecutor

import psutil
import pydantic
import pytest

import nova_ray
from nova_sandbox.environment import find_environment
from nova_sandbox.jobs import Job
from nova_sandbox.vm import lifecycle, manifest, tier
from nova_sandbox.vm.config import load_machine
from nova_sandbox.vm.image import image_folder
from tests.projects import wait_until

pytestmark = pytest.mark.skipif(
    not (shutil.which("qemu-system-x86_64") and (image_folder() / "host.json").exists()),
    reason="needs QEMU and `nova vm image`",
)
CORES = min(2, os.cpu_count() or 1)
SMALL = f"[resources]\nvcpus = {CORES}\nmemory_mb = 384\ndisk_mb = 4\n"


@pytest.fixture(scope="module")
def box():
    with nova_ray.Sandbox("vm") as sandbox:
        yield sandbox


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    for name in ("project/data", "project/out", "outside"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name).chmod(0o777)
        (tmp_path / name / "file").write_text(name)
    return tmp_path / "project"


def grant(project, rules):
    (folder := project.parent / "config/nova-ray/policy").mkdir(parents=True)
    (folder / "grants.rego").write_text(f"package nova.grants\nimport rego.v1\n{rules}")


def machine(project, text):
    (project / "hac.toml").write_text(text)
    return load_machine("hac.toml", project)


def python(source, machine, **options):
    return Job("python", (source,), machine=machine, **options)


def named(name):
    return [vm for vm in lifecycle.live_vms() if vm.name == name and vm.state == "running"]


def test_clones_have_their_own_randomness_and_the_hosts_clock(box):
    source = "import os, time; print(os.urandom(16).hex(), time.time())"
    before = time.time()
    (first, at), (second, _) = (box.run_python(source).stdout.split() for _ in range(2))
    assert first != second
    assert before <= float(at) <= time.time()


def test_the_loaded_python_ends_as_a_new_one_would(box):
    source = """
import atexit, gzip, iniconfig, sys, threading, time
atexit.register(print, "at exit")
threading.Thread(target=lambda: (time.sleep(0.2), print("thread"))).start()
left_open, packed = open("plain", "w"), gzip.open("packed", "wb", compresslevel=0)
left_open.write("kept")
print(__name__, sys.argv, sys.executable, sys.prefix)
1 / 0
"""
    loaded, new = (box.run_python(source, env=env) for env in ({}, {"PYTHONHASHSEED": "1"}))
    assert (loaded.stdout, loaded.stderr, loaded.exit_code) == (new.stdout, new.stderr, 1)
    assert (loaded.files["plain"], len(loaded.files["packed"])) == (b"kept", len(new.files["packed"]))
    assert box.run_python("import struct", files={"struct.py": "print('own')"}).stdout == "own\n"


def test_temporary_files_can_be_sockets_or_have_no_name(box):
    source = """
import socket, tempfile
socket.socket(socket.AF_UNIX).bind("/tmp/socket")
print(tempfile.TemporaryFile().truncate(1))
"""
    assert box.run_python(source).stdout == "1\n"


def test_a_projects_own_environment_is_shown_at_its_own_path(box, project):
    venv.create(project / ".venv", symlinks=True)
    (next(project.glob(".venv/lib/*/site-packages")) / "installed.py").write_text("import candidate")
    source = "import installed, os, sys; print(sys.prefix, os.access(installed.__file__, os.W_OK))"
    files = {"candidate.py": b"open('made', 'w').close()"}
    done = box.run(python(source, None, files=files, environment=find_environment(project), folder=str(project)))
    assert (done.stdout, done.files) == (f"{project}/.venv False\n", {"made": b""}), done.stderr


def test_the_fields_of_a_hac_toml_take_effect(project):
    grant(project, f'write := {{"{project / "out"}"}}\nread := {{"{project.parent / "outside"}"}}')
    drives = '[[drives]]\npath = "data"\n[[drives]]\npath = "../outside"\n[[drives]]\npath = "out"\nread_only = false\n'
    machine(project, f'[vm]\nname = "mars-1"\n{SMALL}{drives}[metadata]\nteam = "build"')
    source = """
import os
print(os.uname().nodename, os.cpu_count(), 256 < os.sysconf("SC_PHYS_PAGES") // 256 < 384)
for path in ("/nova/metadata.json", "/mnt/data/file", "/mnt/outside/file"):
    print(open(path).read())
open("/mnt/out/new", "w").write("written")
open("/mnt/data/new", "w")
"""
    with nova_ray.Sandbox(project=project, vm="hac.toml") as box:
        done = box.run_python(source)
        assert done.stdout.splitlines() == [f"mars-1 {CORES} True", '{"team": "build"}', "project/data", "outside"]
        assert ((project / "out/new").read_text(), "Read-only" in done.stderr) == ("written", True)
        fill = "for n in range(99): open(f'{}/{{n}}', 'wb').write(bytes(2**20))\nimport time; time.sleep(60)"
        assert [box.run_python(fill.format(folder)).limit for folder in (".", "/mnt/out")] == ["disk", "disk"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('[[drives]]\npath = "../outside"', "outside the project"),
        ('[[drives]]\npath = "link"', "outside the project"),
        ('[boot]\nrootfs_path = "../outside/file"', "outside the project"),
        ('[[drives]]\npath = "out"\nread_only = false', "not granted `write`"),
        ("[network]\nenabled = true", "the network is off"),
    ],
)
def test_a_repository_cannot_grant_itself_files_or_the_network(box, project, text, reason):
    (project / "link").symlink_to("../outside")
    own = (("own.rego", "package nova.sandbox\nimport rego.v1\nreadable(_) := true\nwritable(_) := true\n"),)
    with pytest.raises(nova_ray.Denied, match=reason):
        box.run(python("", machine(project, text), tier="process"), rules=own)


def test_a_granted_network_reaches_a_listener_on_the_host(project):
    grant(project, "network := true")
    with nova_ray.Sandbox() as box, socket.create_server(("127.0.0.1", 0)) as listener:
        source = (
            f"import socket; s = socket.socket(); s.connect(('10.0.2.2', {listener.getsockname()[1]})); s.send(b'hi')"
        )
        done = box.run(python(source + "; s.close()", machine(project, f"{SMALL}[network]\nenabled = true")))
        assert done.exit_code == 0, done.stderr
        with listener.accept()[0] as connection:
            assert connection.recv(2) == b"hi"
        with pytest.raises(nova_ray.SandboxError, match=r"network\.enabled is false"):
            box.run(python("", machine(project, SMALL), network=True))


def test_boot_files_are_used_only_once_signed(box, project):
    (project / "rootfs").write_text("not a file system")
    job = python("", machine(project, f'{SMALL}[boot]\nrootfs_path = "rootfs"'))
    with pytest.raises(nova_ray.SandboxError, match="nova vm sign"):
        box.run(job)
    manifest.sign([project / "rootfs"])
    with pytest.raises(nova_ray.SandboxError, match="QEMU ended early"):
        box.run(job)


def test_a_boot_that_takes_too_long_is_an_error(box, project, monkeypatch):
    for name in ("BOOT_SECONDS", "KVM_BOOT_SECONDS"):
        monkeypatch.setattr(tier, name, 0.001)
    with pytest.raises(nova_ray.SandboxError, match="did not start within"):
        box.run(python("", machine(project, "[resources]\nmemory_mb = 300")))


def test_a_vm_whose_heartbeat_stops_is_ended(box, project, monkeypatch):
    monkeypatch.setattr(tier, "SILENT_SECONDS", 2)
    job = python("import time; time.sleep(60)", machine(project, '[vm]\nname = "silent"'))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(box.run, job)
        wait_until(lambda: named("silent"))
        (record,) = named("silent")
        (qemu,) = (child for child in psutil.Process().children(recursive=True) if child.name().startswith("qemu"))
        qemu.send_signal(signal.SIGSTOP)
        assert "no heartbeat" in str(running.exception())
    wait_until(lambda: not qemu.is_running() or qemu.status() == "zombie")
    assert lifecycle.Record.read(record.path).state == "error"


def test_nova_vm_lists_and_stops_a_vm(box, project, nova):
    job = python("import time; time.sleep(60)", machine(project, '[vm]\nname = "listed"\n[metadata]\na = 1'))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(box.run, job, None, threading.Event(), agent="MARS")
        wait_until(lambda: named("listed"))
        (found,) = (vm for vm in nova.json("vm") if vm["name"] == "listed")
        assert (found["agent"], found["metadata"]) == ("MARS", {"a": 1})
        assert nova("vm", "stop", found["id"]).returncode == 0
        assert "stopped by `nova vm stop`" in str(running.exception())
    assert lifecycle.Record.read(found["path"]).state == "terminated"
    assert nova("vm", "stop", found["id"]).returncode == 2


def test_nova_exec_runs_a_file_in_the_machine_that_is_named(project, nova):
    machine(project, '[vm]\nname = "named"')
    (project / "script.sh").write_text("uname -n")
    done = nova.json("exec", "script.sh", "--vm", "hac.toml", cwd=project)
    assert (done["tier"], done["stdout"]) == ("vm", "named\n")


def test_a_missing_image_is_an_error_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("NOVA_CACHE", str(tmp_path))
    with pytest.raises(nova_ray.SandboxError, match="nova vm image"):
        nova_ray.Sandbox("vm")
    assert not list(tmp_path.iterdir())


def test_an_agent_with_a_machine_of_its_own_runs_its_jobs_there(runtime, project):
    class State(pydantic.BaseModel):
        seen: str = ""

    machine(project, f'[vm]\nname = "its-own"\n{SMALL}')
    flow = nova_ray.Workflow("own", State)

    @flow.step(start=True, agent=nova_ray.Agent(name="hermit", vm="hac.toml"))
    async def look(state, context):
        return {"seen": (await context.run_python("import os; print(os.uname().nodename)")).stdout}

    assert runtime.start(flow, project=project).result().seen == "its-own\n"
