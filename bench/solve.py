"""Coding tasks through `nova build` on the embedded model, scored by asserts that it never sees.

Each line of the tasks file has `id`, `function`, `stub`, and lists of `visible` and `hidden` asserts. A build's
first call is greedy, so that reply alone is the single attempt to compare with.
"""

import contextlib
import json
import statistics

import nova_ray
from bench import Row, at_most
from nova_actors.journal.journal import read
from nova_ray.build.edits import Editor
from nova_ray.build.guard import Guard
from nova_ray.build.replies import EditError
from nova_ray.codemap.tree import Tree
from tests.projects import Nova, archive, git, repository


def first_reply(nova, run_id, files):
    records = read(nova.home / "runs" / run_id)
    reply = json.loads(next(r.data for r in records if r.kind == "effect" and ":model-" in r.key))
    with contextlib.suppress(EditError):
        return (
            Editor(Tree.open(archive(files)), Guard(frozenset()), ["solution.py"])
            .apply(reply["text"])
            .text("solution.py")
        )
    return files["solution.py"]


def solve(nova, sandbox, folder, task):
    def holds(code):
        return sandbox.run_python("\n".join([code, *task["visible"], *task["hidden"]]), timeout=20).exit_code == 0

    tests = "".join(f"\n\ndef test_{n}():\n    {check}\n" for n, check in enumerate(task["visible"]))
    files = {
        "solution.py": task["stub"] + "    raise NotImplementedError\n",
        "test_solution.py": f"from solution import *\n{tests}",
    }
    repo = repository(folder / task["id"].replace("/", "-"), files)
    done = nova("build", f"Implement {task['function']}.", "--repo", repo, "--model", "local", "--yes", "--json")
    assert done.returncode in (0, 1), done.stderr
    run = json.loads(done.stdout)
    result = {name: run[name] for name in ("status", "model_calls", "seconds", "diff", "chosen_because")}
    return result | {
        "id": task["id"],
        "tokens": sum(run["tokens"].values()),
        "solved": run["status"] == "verified" and holds(git(repo, "show", f"{run['branch']}:solution.py")),
        "greedy": holds(first_reply(nova, run["run_id"], files)),
    }


def run(folder, options):
    if not options.tasks:
        print("solve is skipped: it needs --tasks")
        return
    tasks = [json.loads(line) for line in options.tasks.read_text().splitlines()][:: options.every]
    with nova_ray.Sandbox() as sandbox, (options.results or folder / "results").open("a+") as kept:
        kept.seek(0)
        known = {result["id"]: result for result in map(json.loads, kept)}
        for task in tasks:
            if task["id"] not in known:
                known[task["id"]] = result = solve(Nova(folder), sandbox, folder, task)
                print(json.dumps(result), file=kept, flush=True)
                print(*(result[name] for name in ("id", "status", "solved", "model_calls", "seconds")), flush=True)
    results = [known[task["id"]] for task in tasks]
    solved, greedy = (sum(result[name] for result in results) for name in ("solved", "greedy"))
    verified, ratio = sum(result["status"] == "verified" for result in results), solved / max(greedy, 1)
    yield Row(
        f"solved, of {len(tasks)} tasks, against one greedy attempt", solved, greedy, ratio, ">= 1.75x", ratio >= 1.75
    )
    wrong = 1 - solved / max(verified, 1)
    yield Row(f"share of the {verified} verified that is wrong", wrong, target="< 0.25", met=wrong < 0.25)
    yield at_most("model calls a task, most", max(result["model_calls"] for result in results), 16)
    for name in ("model_calls", "tokens", "seconds"):
        yield Row(f"{name.replace('_', ' ')} a task, mean", statistics.mean(result[name] for result in results))
