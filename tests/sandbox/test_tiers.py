"""One contract for every tier. It aims only at files and listeners that it makes itself."""

import dataclasses
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import psutil
import pytest

import nova_ray as nova
from nova_sandbox.environment import own_environment
from nova_sandbox.jobs import MIB, TIERS, Job
from nova_sandbox.vm.image import image_folder
from tests.projects import archive, wait_until

PROGRAMS = {"wasi": sys.executable, "process": "bwrap", "gvisor": "runsc", "vm": "qemu-system-x86_64"}


@pytest.fixture(scope="module", params=TIERS)
def box(request):
    if not shutil.which(PROGRAMS[request.param]):
        pytest.skip(f"needs {PROGRAMS[request.param]}")
    if request.param == "vm" and not (image_folder() / "host.json").exists():
        pytest.skip("needs `nova vm image`")
    with nova.Sandbox(request.param) as sandbox:
        yield sandbox


@pytest.fixture
def native(box):
    if box.run_python("").tier == "wasi":
        pytest.skip("WASI has no processes")
    return box


def limited(box, source, **limits):
    return box.run(Job("python", (source,), limits=nova.Limits(**limits)))


def test_output_exit_code_and_changed_files_come_back(box):
    source = (
        "import sys\nprint('é')\nprint('oh', file=sys.stderr)\nopen('b', 'w').write(open('a').read() * 2)\nsys.exit(3)"
    )
    done = box.run_python(source, files={"a": b"x"})
    assert (done.stdout, done.stderr, done.exit_code, done.limit, done.files) == ("é\n", "oh\n", 3, None, {"b": b"xx"})


def test_jobs_run_side_by_side(box):
    with ThreadPoolExecutor(3) as pool:
        done = list(pool.map(box.run_python, [f"import time; time.sleep(0.5); print({n})" for n in range(3)]))
    assert [(each.stdout, each.stderr) for each in done] == [(f"{n}\n", "") for n in range(3)]


def test_each_run_is_fresh(box):
    source = "import os, random\nprint(os.listdir('.'), os.path.exists('/tmp/f'), random.random())\n"
    first, second = (box.run_python(source + "open('f', 'w'); open('/tmp/f', 'w')").stdout for _ in range(2))
    assert second.startswith("[] False")
    assert first != second


@pytest.mark.parametrize("hang", ["while True: pass", "import time, os; os.close(1); os.close(2); time.sleep(600)"])
def test_a_hang_ends_with_its_partial_output_and_the_next_run_works(box, hang):
    done = box.run_python(f"print('so far', end='')\n{hang}", timeout=2)
    assert (done.timed_out, done.stdout) == (True, "so far")
    assert "EOFError" in box.run_python("input()").stderr


@pytest.mark.parametrize(
    ("limit", "source", "limits"),
    [
        ("cpu", "while True: pass", {"cpu_seconds": 1}),
        ("memory", "import time\nx = [b'x' * 2**20 for _ in range(500)]\ntime.sleep(60)", {"memory_bytes": 200 * MIB}),
        ("disk", "n = 0\nwhile True: open(f'/tmp/{(n := n + 1)}', 'wb').write(b'x' * 2**18)", {"disk_bytes": 8 * MIB}),
        ("disk", "with open('one', 'wb') as f:\n    while True: f.write(b'x' * 2**18)", {"disk_bytes": 8 * MIB}),
        ("output", "import os\nwhile True: os.write(1, b'\\xff\\xe2\\x82' * 999)", {}),
    ],
)
def test_the_result_names_the_limit_that_ended_it(box, limit, source, limits):
    done = limited(box, source, **limits)
    assert (done.limit, len(done.stdout) <= MIB) == (limit, True), done.stderr


def test_processes_are_limited(native):
    source = "import subprocess, time\nfor _ in range(60): subprocess.Popen(['sleep', '60'])\ntime.sleep(60)"
    assert limited(native, source, processes=10).limit == "processes"


def test_code_sees_no_key_no_host_file_and_no_network(box, tmp_path):
    (tmp_path / "canary").write_text("secret")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        source = f"""
import os, socket
print(dict(os.environ))
for attempt in (lambda: open({str(tmp_path / "canary")!r}), lambda: open("../../canary"), lambda: open("/usr/x", "w"),
                lambda: socket.create_connection({listener.getsockname()!r}, 1)):
    try:
        attempt()
    except OSError:
        print("refused")
"""
        output = box.run_python(source).stdout
    assert output.count("refused") == 4
    assert "canary-api-key" not in output


def test_a_link_that_a_job_leaves_is_never_followed(box, tmp_path):
    (tmp_path / "canary").write_text("secret")
    done = box.run_python(f"import os\nos.symlink({'../' * 20 + str(tmp_path / 'canary')!r}, 'link')")
    assert (done.exit_code, done.files) == (0, {})


def test_any_command_runs_without_privileges(native):
    done = native.run_command(
        ["./go.sh"], files={"go.sh": b"#!/bin/sh\necho $A; grep CapEff /proc/self/status"}, env={"A": "$b"}
    )
    assert done.stdout.split() == ["$b", "CapEff:", "0" * 16]


def test_a_missing_program_has_the_same_exit_code_as_in_a_shell(native):
    done = native.run_command(["no-such-program"])
    assert (done.exit_code, "no-such-program" in done.stderr) == (127, True)
    assert native.run_command(["sh", "-c", "exit 128"]).exit_code == 128


@pytest.mark.skipif(not shutil.which("runsc"), reason="needs runsc")
def test_a_gvisor_that_does_not_start_is_not_taken_for_a_job_that_failed():
    gone = dataclasses.replace(own := own_environment(), mounts=(*own.mounts, "/opt/no-such-folder"))
    with nova.Sandbox("gvisor") as box, pytest.raises(nova.SandboxError, match="gVisor did not start"):
        box.run(Job("command", ("true",), environment=gone))


def test_test_runners_report_through_their_own_channel(box):
    done = box.run(Job("pytest", files={"test_a.py": b"def test_a(): pass\ndef test_b(): assert 0"}))
    outcomes = {event["test"]: event["outcome"] for event in done.events if event["event"] == "outcome"}
    assert outcomes == {"test_a.py::test_a": "passed", "test_a.py::test_b": "failed"}, done.stderr


def descendants(of=None):
    return {process.pid for process in psutil.Process(of).children(recursive=True)}


def alive(pids):
    return [
        process
        for process in psutil.process_iter(["status"])
        if process.pid in pids and process.info["status"] != "zombie"
    ]


DAEMON = "import os, time\nif hasattr(os, 'fork') and not os.fork(): os.setsid()\ntime.sleep(600)"


@pytest.mark.parametrize("ending", ["timeout", "cancel"])
def test_no_process_outlives_its_job(box, ending):
    box.run_python("")
    before, seen, cancel = descendants(), set(), threading.Event()

    def watch():
        wait_until(lambda: seen.update(descendants() - before) or seen)
        cancel.wait(1)
        seen.update(descendants() - before)
        if ending == "cancel":
            cancel.set()

    threading.Thread(target=watch).start()
    try:
        assert box.run(
            Job("python", (DAEMON,), limits=nova.Limits(2 if ending == "timeout" else 600)), cancel=cancel
        ).timed_out
    except CancelledError:
        assert ending == "cancel"
    wait_until(lambda: seen and not alive(seen))


def test_no_process_outlives_a_host_that_is_killed(box):
    tier = box.run_python("").tier
    program = f"import nova_ray; b = nova_ray.Sandbox({tier!r}); print(flush=True); b.run_python({DAEMON!r})"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as host:
        host.stdout.readline()
        wait_until(lambda: len(descendants(host.pid)) > 1)
        threading.Event().wait(1)
        started = descendants(host.pid)
        os.kill(host.pid, signal.SIGKILL)
    wait_until(lambda: not alive(started))


def test_a_reused_workspace_holds_nothing_of_earlier_jobs(box, tmp_path):
    (tmp_path / "files.zip").write_bytes(archive({"a": "original", "sub/b": "original"}))

    def run(source, **files):
        return box.run(Job("python", (f"import os\n{source}",), files=files), tmp_path / "files.zip")

    look = "print(sorted(os.listdir()), os.listdir('sub'), os.path.exists('/tmp/d'), open('a').read())"
    for source, files in [
        ("", {"a": b"laid over", "deep/new": b""}),
        ("open('a', 'w').write('changed!')", {}),
        ("open('sub/c', 'w'); open('/tmp/d', 'w')", {}),
        ("os.remove('a'); os.symlink('../../outside', 'a')", {"a": b"laid over"}),
    ]:
        assert run(source, **files).exit_code == 0
        assert run(look).stdout == "['a', 'sub'] ['b'] False original\n"
