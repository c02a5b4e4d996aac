import json
import shutil
import socket
import subprocess

import pytest

import nova_ray as nova
from nova_sandbox.jobs import Job
from nova_sandbox.policy import BUILT_IN, Policy, describe, user_folder
from tests.projects import Nova, write

HEADER = "package nova.sandbox\nimport rego.v1\n"
GRANT = "package nova.grants\nimport rego.v1\nnetwork := true\n"
CASES = [
    (Job("python"), [], 0),
    (Job("python", network=True), [], 1),
    (Job("command", ('say "hi"\n', "\\", "é"), {"my_api_key": "", 'A"B': "", "LANG": ""}), ["/opt/env/lib"], 1),
    (Job("python"), ["/", "/home/someone/.ssh/keys", "/etcetera"], 2),
    (Job("python", limits=nova.Limits(seconds=1e6, memory_bytes=2**40)), [], 2),
]


@pytest.fixture(autouse=True)
def own_user_folder(tmp_path, monkeypatch, sandbox):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.mark.parametrize(("job", "mounts", "count"), CASES)
def test_the_default_policy(job, mounts, count):
    denials = Policy().denials(describe(job, "process", mounts, ""))
    assert len(denials) == count
    assert "has an error" not in str(denials)


@pytest.mark.skipif(not shutil.which("opa"), reason="needs opa")
@pytest.mark.parametrize(("job", "mounts", "count"), CASES)
def test_the_reference_implementation_agrees(job, mounts, count):
    facts = describe(job, "process", mounts, "")
    command = ["opa", "eval", "--format=raw", "--stdin-input", "--data", BUILT_IN, "data.nova.sandbox.deny"]
    answer = subprocess.run(command, input=json.dumps(facts), capture_output=True, text=True, check=True).stdout
    assert sorted(json.loads(answer)) == Policy().denials(facts)


@pytest.mark.parametrize(
    "source",
    [
        f"{HEADER}deny contains if {{",
        f'{HEADER}deny contains "x" if net.cidr_contains("10.0.0.0/8", input.agent)',
        f'{HEADER}deny contains "x" if no_such_function(1)',
        f'{HEADER}deny contains "x" if to_number("many") > 1',
        f"{HEADER}deny := true",
        'package other\nimport rego.v1\ndeny contains "x" if true',
    ],
)
def test_any_error_in_a_policy_denies(tmp_path, source):
    write(tmp_path, {".nova/policy/mine.rego": source})
    with nova.Sandbox(project=tmp_path) as box, pytest.raises(nova.Denied, match=r"mine\.rego has an error"):
        box.run_python("print(1)")


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap")
def test_a_project_can_deny_and_only_the_user_can_grant(tmp_path):
    rule = f'\ufeff{HEADER}deny contains "not here" if input.tier == "wasi"'.replace("\n", "\r\n")
    write(tmp_path, {".nova/policy/a.rego": rule, ".nova/policy/b.rego": GRANT})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        source = f"import socket; socket.create_connection({listener.getsockname()!r})"
        with nova.Sandbox(project=tmp_path) as box:
            assert box.run_python("").tier == "process"
            with pytest.raises(nova.Denied, match="network is off"):
                box.run_python(source, network=True)
        write(user_folder(), {"grants.rego": GRANT})
        with nova.Sandbox(project=tmp_path) as box:
            assert [box.run_python(source, network=network).exit_code for network in (True, False)] == [0, 1]


def test_a_limit_on_addresses_gets_a_message_and_no_abort(tmp_path):
    write(tmp_path, {"one.py": "print(1)"})
    done = Nova(tmp_path)("exec", tmp_path / "one.py", before=["sh", "-c", 'ulimit -v 16000000 && exec "$0" "$@"'])
    assert done.returncode == 2 and "ulimit -v" in done.stderr
