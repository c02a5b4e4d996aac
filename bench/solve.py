"""Coding tasks through `nova build` on the embedded model, scored by asserts that it never sees.

Each line of the tasks file has `id`, `function`, `stub`, and lists of `visible` and `hidden` asserts.
"""

import json
import statistics

import nova_ray
from bench import Row
from tests.projects import Nova, git, repository


def solve(nova, sandbox, folder, task):
    tests = "".join(f"\n\ndef test_{n}():\n    {check}\n" for n, check in enumerate(task["visible"]))
    files = {
        "solution.py": task["stub"] + "    raise NotImplementedError\n",
        "test_solution.py": f"from solution import *\n{tests}",
    }
    repo = repository(folder / task["id"].replace("/", "-"), files)
    done = nova("build", f"Implement {task['function']}.", "--repo", repo, "--model", "local", "--json")
    result = json.loads(done.stdout)
    result["solved"] = False
    if result["status"] == "verified":
        checks = "\n".join([git(repo, "show", f"{result['branch']}:solution.py"), *task["visible"], *task["hidden"]])
        result["solved"] = sandbox.run_python(checks, timeout=20).exit_code == 0
    print(task["id"], result["status"], "solved" if result["solved"] else result["reason"], flush=True)
    return result


def run(folder, options):
    if not options.tasks:
        print("solve is skipped: it needs --tasks")
        return
    tasks = [json.loads(line) for line in options.tasks.read_text().splitlines()][:: options.every]
    with nova_ray.Sandbox() as sandbox:
        results = [solve(Nova(folder), sandbox, folder, task) for task in tasks]
    yield Row(f"solved, of {len(tasks)} tasks", sum(result["solved"] for result in results))
    yield Row(
        "verified, but wrong by the hidden asserts", sum(r["status"] == "verified" and not r["solved"] for r in results)
    )
    yield Row("tokens a task, mean", statistics.mean(sum(result["tokens"].values()) for result in results))
    yield Row("seconds a task, mean", statistics.mean(result["seconds"] for result in results))
