import argparse
import contextlib
import dataclasses
import importlib
import json
import sys
import tempfile
from pathlib import Path

BENCHMARKS = ("build", "workflows", "budgets", "sandbox", "swarm", "cascade", "structured", "debate", "solve")
BENCHMARKS += ("memory", "serve", "cluster", "oversight", "studio", "sync")

parser = argparse.ArgumentParser(prog="python -m bench")
parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; by default all")
parser.add_argument("--json", action="store_true")
parser.add_argument("--tasks", type=Path, help="solve: a JSONL file of tasks. Without it, solve is skipped")
parser.add_argument("--every", type=int, default=1, help="solve: take every Nth task")
parser.add_argument("--results", type=Path, help="solve: a file that keeps each task's result, to resume from")
parser.add_argument("--conversations", type=Path, help="memory: a JSON file of them. Without it, memory is skipped")
parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000, 1_000_000], help="memory: of the scope")
parser.add_argument("--questions", type=int, default=20, help="debate: how many")
parser.add_argument("--kills", type=int, default=200, help="workflows: how often to kill the owner")
parser.add_argument("--scenarios", type=int, default=1000, help="budgets: how many seeded scenarios")
options = parser.parse_args()
if unknown := set(options.names) - set(BENCHMARKS):
    parser.error(f"no benchmark named {', '.join(unknown)}")

rows = []
for name in options.names or BENCHMARKS:
    # Not under /tmp, which can be memory and would make every fsync free.
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder, contextlib.redirect_stdout(sys.stderr):
        for row in importlib.import_module(f"bench.{name}").run(Path(folder).resolve(), options):
            print(f"{row.name}: {row.ours:.4g}", flush=True)  # a long run may not be waited for
            rows.append(row)
if options.json:
    print(json.dumps([dataclasses.asdict(row) for row in rows], indent=2))
else:
    print(f"{'':64}{'ours':>10}{'peer':>10}{'ratio':>8}  target")
    for row in rows:
        ours, peer, ratio = ("" if n is None else f"{n:.4g}" for n in (row.ours, row.peer, row.ratio))
        verdict = f"{row.target}: {'met' if row.met else 'MISSED'}" if row.target else ""
        print(f"{row.name:64}{ours:>10}{peer:>10}{ratio:>8}  {verdict}")
