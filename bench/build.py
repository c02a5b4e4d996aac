"""Whole commands, against an instant mock model."""

import statistics

from bench import Row, at_most, timings
from tests.mock_model import MockServer
from tests.projects import CALC, FIX, Nova, repository


def seconds(action, repeats):
    return statistics.median(timings(action, repeats))


def run(folder, options):
    server = MockServer()
    nova = Nova(folder, **server.env)

    def build(repo):
        model = server.model(FIX)
        result = nova.json("build", "Fix add", "--repo", repo, "--model", model.spec, "--no-plan")
        assert result["tokens"] == model.tokens

    small = repository(folder / "small", CALC)
    build(small)  # warms the caches
    yield at_most("nova build, one function (s)", seconds(lambda: build(small), 5), 10)
    for count in (1000, 10_000):
        modules = {f"pkg{n // 100}/m{n}.py": f"def f{n}(x):\n    return x + {n}\n" * 100 for n in range(count)}
        repo = repository(folder / f"large{count}", CALC | modules)
        yield Row(f"nova build, among {count:,} files of 200 lines (s)", seconds(lambda repo=repo: build(repo), 1))
    for command in ("--help", "runs", "show last"):
        yield at_most(f"nova {command} (s)", seconds(lambda words=command: nova(*words.split()), 9), 0.5)
    server.shutdown()
