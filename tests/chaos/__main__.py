"""Strikes real runs with faults, and prints a line of JSON for each. Exits with 1 if a promise broke."""

import argparse
import contextlib
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.faults import FAULTS
from tests.chaos.rig import Rig
from tests.mock_model import MockServer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--faults", type=int, default=300)
parser.add_argument(
    "--soak", type=float, default=0, metavar="MINUTES", help="instead, for so long and with no process killed"
)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument(
    "--only", nargs="*", default=[""], metavar="WORD", help="the faults with one of these in their name"
)
parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
options = parser.parse_args()
if not options.inside:  # in a mount namespace, so that the store can have a disk of its own to fill
    as_root = ["--map-root-user"] * bool(os.getuid())
    os.execvp(
        "unshare", ["unshare", "--mount", *as_root, sys.executable, "-m", "tests.chaos", *sys.argv[1:], "--inside"]
    )

names = [
    name
    for name, (_, gentle) in FAULTS.items()
    if (gentle or not options.soak) and any(word in name for word in options.only)
]
chance, started, broken, sizes = random.Random(options.seed), time.monotonic(), 0, []
rounds = (name for _ in itertools.count() for name in chance.sample(names, len(names)))
with tempfile.TemporaryDirectory() as folder, MockServer() as server, contextlib.ExitStack() as mounted:
    (home := Path(folder, "home")).mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m,mode=700", "none", home], check=True)
    mounted.callback(subprocess.run, ["umount", home], check=True)
    with Rig(Path(folder), server) as rig:
        for number, name in enumerate(rounds, options.seed):
            if time.monotonic() - started > 60 * options.soak if options.soak else len(sizes) == options.faults:
                break
            try:
                outcome = rig.strike(name, number)
            except Exception as error:
                outcome, broken = {"BROKEN": repr(error)[:1000]}, broken + 1
                rig.start_over()
            sizes.append(rig.megabytes())
            print(json.dumps({"seed": number, "fault": name, "MB": round(sizes[-1])} | outcome), flush=True)
fifth = max(len(sizes) // 5, 1)
by_fifths = [round(statistics.median(sizes[at : at + fifth])) for at in range(0, len(sizes) - fifth + 1, fifth)]
print(
    json.dumps(
        {
            "faults": len(sizes),
            "broken": broken,
            "minutes": round((time.monotonic() - started) / 60, 1),
            "MB": by_fifths,
        }
    )
)
sys.exit(bool(broken))
