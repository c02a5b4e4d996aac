"""Whole builds through the command, on real Ray and wasmtime, against a mock HTTP model."""

import itertools
import re
import shutil
import signal
import threading
import urllib.request

import pytest

from nova_actors.journal.journal import read
from tests.projects import CALC, FIX, WRONG, git, repository, wait_until, write


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "repo", CALC)


def test_a_build_lands_a_verified_change_that_apply_brings_home(nova, server, repo):
    write(repo, {".env": "TOKEN=canary-env", "notes.txt": "uncommitted"})
    for module in ("yaml", "ray", "multiprocessing", "pydantic_ai"):  # a repository's code must not run outside
        write(repo, {f"{module}.py": f"open({str(repo / 'escaped')!r}, 'w')"})
    model = server.model(FIX)
    result = nova.json("build", "Fix add", "--model", model.spec, "--no-plan", cwd=repo)
    assert (result["status"], result["evidence"], result["tokens"]) == ("verified", "fixed_tests", model.tokens)
    assert nova.processes() == []
    assert not (repo / "escaped").exists()
    assert "a + b" in git(repo, "show", f"{result['branch']}:calc.py")
    assert (repo / "calc.py").read_text() == CALC["calc.py"]
    assert len(set(model.prompts)) == len(model.prompts)
    stored = b"".join(path.read_bytes() for path in nova.home.rglob("*") if path.is_file())
    assert b"canary" not in stored + "".join(model.prompts).encode()

    run_id = result["run_id"]
    assert nova.json("show", run_id) == nova.json("resume", run_id) == result
    assert [row["run_id"] for row in nova.json("runs")] == [run_id]
    assert "+    return a + b" in nova("show", "last").stdout
    assert nova("apply", run_id[:4]).returncode == 0
    assert "a + b" in (repo / "calc.py").read_text()


def test_nothing_verified_shows_the_closest_attempt_and_tests_a_repeated_candidate_once(nova, server, repo):
    model = server.model(WRONG.replace("a * b", "a * b  # \x1b[2J"))
    done = nova("build", "Fix add", "--repo", repo, "--model", model.spec, "--no-plan", "--attempts", 6)
    assert done.returncode == 1
    assert all(part in done.stdout for part in ("unverified", "closest", "+    return a * b", "test_add"))
    assert "\x1b" not in done.stdout + done.stderr
    assert git(repo, "branch", "--list", "nova/*") == ""
    records = read(next(nova.home.glob("runs/*")))
    assert sum(record.key.startswith("execute#1:sandbox") for record in records if record.kind == "call") == 1
    assert nova("apply", "last").returncode == 2


def test_success_cancels_the_attempts_that_are_still_waiting(nova, server, repo):
    release = threading.Event()
    model = server.model(lambda prompt: FIX if "smallest change" in prompt or release.wait(120) else WRONG)
    result = nova.json("build", "Fix add", "--repo", repo, "--model", model.spec, "--no-plan")
    release.set()
    assert [attempt["outcome"] for attempt in result["attempts"]][:2] == ["verified", "cancelled"]
    assert result["unconfirmed_tokens"] > 0


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_build_leaves_no_process_and_resumes_without_repeating_a_call(nova, server, repo, stop, code):
    repairing, release = threading.Event(), threading.Event()

    def answer(prompt):
        if "assert 6 == 5" not in prompt:
            return WRONG
        repairing.set()
        release.wait(120)
        return FIX

    model = server.model(answer)
    process = nova.start("build", "Fix add", "--repo", repo, "--model", model.spec, "--no-plan", "--attempts", 1)
    assert repairing.wait(120)
    assert nova.json("show", "last")["status"] == "running"
    assert "another process" in nova("resume", "last").stderr
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == code
    wait_until(lambda: not nova.processes())
    assert nova.json("show", "last")["status"] == "interrupted"
    release.set()
    result = nova.json("resume", "last")
    assert result["status"] == "verified"
    assert model.prompts.count(model.prompts[0]) == 1
    assert sum(result["tokens"].values()) >= model.total


def test_an_exhausted_build_pauses_with_its_best_and_a_top_up_pays_nothing_twice(nova, server, repo):
    numbers = itertools.count()
    model = server.model(lambda _: FIX if (n := next(numbers)) > 7 else WRONG.replace("a * b", f"{100 + n}"))
    paused = nova.json(
        "build",
        "Fix add",
        "--repo",
        repo,
        "--model",
        model.spec,
        "--no-plan",
        "--attempts",
        4,
        "--budget",
        4500,
        code=3,
    )
    assert (paused["status"], paused["tokens"]) == ("out_of_budget", model.tokens)
    assert 0 < model.total <= 4500
    assert "+    return 10" in paused["diff"]
    result = nova.json("resume", "last", "--budget", 100_000)
    assert (result["status"], result["tokens"]) == ("verified", model.tokens)
    assert len(set(model.prompts)) == len(model.prompts)


@pytest.mark.parametrize(
    ("request_", "options", "env", "message"),
    [
        (" ", [], {}, "request is empty"),
        ("Fix", ["--repo", "/"], {}, "not a git repository"),
        ("Fix", ["--repo", "empty"], {}, "No tests found"),
        ("Fix", ["--test", "no-such-program"], {}, "test command"),
        ("Fix", ["--test", "pytest --nonsense"], {}, "unrecognized arguments"),
        ("Fix", ["--model", "gpt"], {}, "Unknown model"),
        ("Fix", ["--model", "openai:absent"], {}, "not available"),
        ("Fix", ["--model", "local:calc.py"], {}, "does not load"),
        ("Fix", [], {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}, "Cannot reach"),
        ("Fix", ["--budget", "10"], {}, "too small"),
        ("Fix", ["--budget", "900"], {}, "too small"),
        ("Fix", [], {"NOVA_ATTEMPTS": "many"}, "NOVA_* variables"),
        ("Fix", ["--model", "local"], {"NOVA_CACHE": "../cache", "HF_ENDPOINT": "http://127.0.0.1:9"}, "download"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(nova, server, repo, request_, options, env, message):
    repository(repo / "empty", {"a.py": ""})
    nova.env |= env
    done = nova("build", request_, "--model", server.model(FIX).spec, "--no-plan", *options, cwd=repo)
    assert (done.returncode, done.stdout, done.stderr.count("nova: ")) == (2, "", 1), done.stderr
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert nova.processes() == []


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_build_and_its_dashboard_touch_only_loopback(nova, server, repo, tmp_path):
    release = threading.Event()
    model = server.model(lambda _: release.wait(120) and FIX)
    trace = ["strace", "-f", "--seccomp-bpf", "-o", tmp_path / "trace", "-e", "trace=connect,bind,sendto,sendmsg"]
    process = nova.start("build", "Fix add", "--repo", repo, "--model", model.spec, "--no-plan", before=trace)
    dashboard = re.search(r"http://\S+", process.stderr.readline())[0]
    token = {"Authorization": f"Bearer {(nova.home / 'ray-token').read_text()}"}

    def dashboard_shows_agents():
        try:
            page = urllib.request.urlopen(urllib.request.Request(f"{dashboard}/api/v0/actors", headers=token)).read()
        except OSError:
            return False
        return b"JUPITER" in page and b"MARS-1" in page

    wait_until(dashboard_shows_agents, 120)
    release.set()
    process.communicate()
    assert process.returncode == 0
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text()))
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_reading_commands_do_not_load_ray(nova):
    nova.env["PYTHONPROFILEIMPORTTIME"] = "1"
    for command in (["--help"], ["runs"], ["show", "last"]):
        imported = set(re.findall(r"\| +(\w+)$", nova(*command).stderr, re.MULTILINE))
        assert "typer" in imported
        assert "ray" not in imported


def test_exec_runs_a_file_and_names_the_limit(nova, tmp_path):
    write(tmp_path, {"a.py": "\ufeffprint('é')\r\n", "b.py": "while True: pass"})
    assert nova("exec", tmp_path / "a.py", "--tier", "wasi").stdout == "é\n"
    assert nova.json("exec", tmp_path / "b.py", "--timeout", 0.5, code=1)["limit"] == "time"
    assert nova("exec", tmp_path / "a.py", "--tier", "cloud").returncode == 2


def test_doctor_finds_a_policy_that_would_stop_every_job(nova, tmp_path):
    write(tmp_path, {"config/nova-ray/policy/mine.rego": "package nova.sandbox\ndeny contains if"})
    [failed] = [check for check in nova.json("doctor", code=2) if not check["ok"]]
    assert failed["name"] == "sandbox" and "mine.rego" in failed["detail"]


def test_doctor_tries_every_part(nova):
    assert {check["name"]: check["ok"] for check in nova.json("doctor")} == dict.fromkeys(
        ["git", "store", "model", "sandbox", "memory", "ray"], True
    )
