import shutil

import pytest

import nova_ray as nova
from nova_sandbox.jobs import MIB, Job


@pytest.fixture(scope="module", params=["wasi", "process"])
def box(request):
    if request.param == "process" and not (shutil.which("bwrap") and shutil.which("node")):
        pytest.skip("needs bwrap and node")
    with nova.Sandbox(request.param) as sandbox:
        yield sandbox


def test_modules_timers_and_output_work_alike_on_quickjs_and_node(box):
    source = """import { word } from "./lib/word.mjs";
clearTimeout(setTimeout(() => console.log("never"), 600000));
setTimeout(() => console.log("last"), 30);
await new Promise((resolve) => setTimeout(resolve, 1));
console.log(word, 6 * 7); console.error("oh");"""
    done = box.run_javascript(source, files={"lib/word.mjs": "export const word = 'é';"})
    assert (done.stdout, done.stderr, done.exit_code) == ("é 42\nlast\n", "oh\n", 0)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("async function main() { throw new Error('oh'); }\nmain();\n", "oh"),
        ("setTimeout(() => { throw new Error('oh'); })", "oh"),
        ("const f = () => 1 + f(); f()", "stack"),
        ("let let", "SyntaxError"),
    ],
)
def test_an_error_fails_the_job(box, source, said):
    done = box.run_javascript(source)
    assert (done.exit_code, said in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("limit", "source", "limits"),
    [
        ("time", "for (;;);", {"seconds": 0.5}),
        ("output", "setInterval(() => console.log('x'.repeat(99999)))", {}),
        ("memory", "const a = []; for (;;) a.push(new Float64Array(1e6).fill(1));", {"memory_bytes": 100 * MIB}),
    ],
)
def test_limits_hold(box, limit, source, limits):
    assert box.run(Job("javascript", (source,), limits=nova.Limits(**limits))).limit == limit


def test_an_import_cannot_leave_the_workspace(box, tmp_path):
    (canary := tmp_path / "canary.mjs").write_text("console.log('secret')")
    for name in (str(canary), "../" * 9 + str(canary)[1:], f"./a/{'../' * 9}{str(canary)[1:]}"):
        done = box.run_javascript(f"import {name!r}")
        assert (done.exit_code, done.stdout) == (1, "")


def test_usage_is_counted_by_tier():
    with nova.Sandbox() as box:
        box.run_javascript("1")
        box.run_python("while True: pass", timeout=0.1)
        usage = box.usage()["wasi"]
    assert (usage.running, usage.jobs, usage.limits) == (0, 2, {"time": 1})
