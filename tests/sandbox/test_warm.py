"""Jobs that take turns in one started test runner."""

import shutil

import pytest

import nova_ray as nova
from nova_ray.build.verdict import read_suite_run
from nova_sandbox.jobs import Job
from tests.projects import CALC, archive

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap")

RIGHT = CALC["calc.py"].replace("a - b", "a + b")
PARENT = "import os; open('parent', 'w').write(open(f'/proc/{os.getppid()}/stat').read().split()[21])\n"


@pytest.fixture(params=[{}, {"conftest.py": "import calc"}], ids=["forks late", "forks early"])
def run(request, sandbox, tmp_path):
    (tmp_path / "files.zip").write_bytes(archive(CALC | request.param))

    def run(calc, seconds=30, **options):
        files = {"calc.py": calc.encode()}
        job = Job(
            "pytest",
            files=files,
            tier="process",
            warm=True,
            limits=nova.Limits(seconds),
            folder="/tmp/a/project",
            **options,
        )
        return sandbox.run(job, tmp_path / "files.zip")

    return run


def failing(done):
    run = read_suite_run(done)
    assert not run.problem
    return run.failing()


def test_each_job_sees_its_own_code_in_the_same_runner(run):
    first, second = run(PARENT + RIGHT), run(PARENT + CALC["calc.py"])
    assert (failing(first), failing(second)) == ([], ["test_calc.py::test_add"])
    assert first.files["parent"] == second.files["parent"]  # when the parent was started


@pytest.mark.parametrize(
    ("leave", "is_gone"),
    [
        ("open('left', 'w'); open('/tmp/left', 'w')", "not os.path.exists('left') and not os.path.exists('/tmp/left')"),
        ("open('/dev/shm/left', 'w')", "not os.listdir('/dev/shm')"),
        ("os.environ['LEFT'] = sys.left = '1'", "'LEFT' not in os.environ and not hasattr(sys, 'left')"),
        (
            "subprocess.Popen(['sh', '-c', 'sleep 600 & sleep 600'], start_new_session=True)",
            "sum(name.isdigit() for name in os.listdir('/proc')) == 3",
        ),
        (
            "s = socket.socket(); s.bind(('', 8000)); s.listen(); c = socket.create_connection(('127.0.0.1', 8000))\n"
            "s.accept()[0].close(); c.close()",
            "socket.socket().bind(('', 8000)) is None",
        ),
    ],
)
def test_a_job_leaves_nothing_to_the_next(run, leave, is_gone):
    imports = "import os, socket, subprocess, sys\n"
    assert failing(run(f"{imports}{leave}\n{RIGHT}")) == []
    assert failing(run(f"{imports}assert {is_gone}\n{RIGHT}")) == []


def test_a_job_that_hangs_or_ends_the_runner_fails_alone(run):
    assert run("while True: pass", seconds=2).timed_out
    assert failing(run(RIGHT, seconds=2)) == []
    assert read_suite_run(run("import os, time; os.kill(os.getppid(), 9); time.sleep(9)")).problem
    assert failing(run(RIGHT)) == []


def test_only_the_named_tests_run(run):
    assert read_suite_run(run(RIGHT, only=("test_calc.py::test_add",))).outcomes == {"test_calc.py::test_add": "passed"}
