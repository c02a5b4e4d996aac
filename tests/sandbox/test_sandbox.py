import socket
import threading
from concurrent.futures import CancelledError

import psutil
import pytest

import nova_ray as nova
from nova_sandbox.jobs import MIB, Job
from tests.projects import archive


def test_runs_python_and_reports_its_output_and_exit_code(sandbox):
    done = sandbox.run_python("import sys\nprint('é')\nprint('oh', file=sys.stderr)\nsys.exit(3)")
    assert (done.stdout, done.stderr, done.exit_code, done.timed_out) == ("é\n", "oh\n", 3, False)


def test_each_run_is_fresh(sandbox):
    source = "import os, random, json\nprint(os.listdir('.'), hasattr(json, 'mark'), random.random())\n"
    first, second = (sandbox.run_python(source + "open('f', 'w').close(); json.mark = 1").stdout for _ in range(2))
    assert second.startswith("[] False")
    assert first != second


@pytest.mark.parametrize("hang", ["while True: pass", "import time; time.sleep(600)"])
def test_a_hang_ends_with_its_partial_output_and_the_next_run_works(sandbox, hang):
    done = sandbox.run_python(f"print('so far', end='')\n{hang}", timeout=1)
    assert (done.timed_out, done.stdout) == (True, "so far")
    assert sandbox.run_python("print(1)").stdout == "1\n"


def test_reading_stdin_does_not_wait(sandbox):
    assert "EOFError" in sandbox.run_python("input()").stderr


def test_memory_is_limited(sandbox):
    job = Job("python", ("x = bytearray(200 * 2**20)",), limits=nova.Limits(memory_bytes=100 * MIB))
    assert sandbox.run(job).limit == "memory"


def test_huge_binary_output_is_cut_off(sandbox):
    done = sandbox.run_python("import os\nwhile True: os.write(1, b'\\xff\\xe2\\x82' * 999)")
    assert done.limit == "output"
    assert 0 < len(done.stdout) <= MIB


def test_code_sees_no_key_no_host_file_and_no_network(sandbox, tmp_path):
    (tmp_path / "canary").write_text("secret")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        source = f"""
import os, socket
print(dict(os.environ))
for attempt in (lambda: open({str(tmp_path / "canary")!r}), lambda: open("/work/../../canary"),
                lambda: socket.create_connection({listener.getsockname()!r}, 1)):
    try:
        attempt()
    except OSError:
        print("refused")
"""
        output = sandbox.run_python(source).stdout
    assert output.count("refused") == 3
    assert "canary-api-key" not in output


def test_asyncio_and_the_standard_library_work(sandbox):
    source = "import asyncio, email.parser, zlib\nprint(asyncio.run(asyncio.sleep(0.01, 'é'.encode('cp1252'))))"
    assert sandbox.run_python(source).stdout == "b'\\xe9'\n"


def test_a_projects_module_hides_a_preloaded_one(sandbox):
    done = sandbox.run_python("import statistics; print(statistics.MINE)", files={"statistics.py": b"MINE = 1"})
    assert done.stdout == "1\n"


def test_cancelling_and_closing_leave_no_process():
    before = set(psutil.Process().children())
    with nova.Sandbox() as box:
        cancel = threading.Event()
        cancel.set()
        with pytest.raises(CancelledError):
            box.run(Job("python", ("while True: pass",)), cancel=cancel)
        assert box.run_python("print(1)").stdout == "1\n"
    assert set(psutil.Process().children()) == before


def test_a_reused_workspace_holds_nothing_of_earlier_jobs(sandbox, tmp_path):
    (tmp_path / "files.zip").write_bytes(archive({"a": "original", "sub/b": "original"}))

    def run(source, **files):
        return sandbox.run(Job("python", (f"import os\n{source}",), files=files), tmp_path / "files.zip")

    look = "print(sorted(os.listdir()), os.listdir('sub'), os.listdir('/tmp'), open('a').read())"
    for source, files in [
        ("", {"a": b"laid over", "new": b""}),
        ("open('a', 'w').write('changed!')", {}),
        ("open('sub/c', 'w'); open('/tmp/d', 'w')", {}),
        ("os.remove('a'); os.symlink('../../outside', 'a')", {"a": b"laid over"}),
    ]:
        assert run(source, **files).exit_code == 0
        assert run(look).stdout == "['a', 'sub'] ['b'] [] original\n"


def test_misuse_is_a_clear_error(sandbox):
    with pytest.raises(nova.SandboxError, match="no sandbox tier"):
        nova.Sandbox(tier="none")
    with pytest.raises(nova.SandboxError, match="leaves the sandbox"):
        sandbox.run_python("", files={"../out": b""})
    with pytest.raises(nova.SandboxError, match="timeout"):
        sandbox.run_python("", timeout=0)
