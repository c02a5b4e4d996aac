"""The cascade: a kill in every phase, the time to a first prompt, and its cost on a small job."""

import os
import sysconfig
import time
from pathlib import Path

from bench import Row, at_most
from nova_actors.journal.store import Store
from nova_actors.models.spec import ModelSpec
from nova_actors.teamwork.swarm import Attempt
from nova_ray.agents import load_agents
from nova_ray.build.context import Leads
from nova_ray.build.git import Project
from nova_ray.build.guard import Guard
from nova_ray.build.prompts import Allowance, Brief
from nova_ray.build.snapshot import take_snapshot
from nova_ray.cascade.hooks import PHASES
from nova_ray.codemap.tree import Tree
from nova_ray.demo import REQUEST
from tests import feature
from tests.mock_model import MockServer
from tests.projects import CALC, FIX, Nova, repository, write

FILES = 5000
DEMO = Path(__file__).parent.parent / "examples" / "demo"


def real_files():
    """Modules of the installed packages, of 1 to 20 KB."""
    root = Path(sysconfig.get_path("purelib"))
    paths = [path for path in sorted(root.rglob("*.py")) if 1000 < path.stat().st_size < 20_000]
    paths = [path for path in paths if not Guard(frozenset()).protects(str(path.relative_to(root)))]
    return {
        f"vendor/{n // len(paths)}/{(p := paths[n % len(paths)]).relative_to(root)}": p.read_bytes()
        for n in range(FILES)
    }


def first_prompt(repo, store):
    """All that a build does for it, but starting Ray and running the tests."""
    started = time.perf_counter()
    _, archive = take_snapshot(Project(repo))
    tree = Tree.open(store.blobs.get(store.blobs.put(archive)))
    leads = Leads(tree, Guard(frozenset()), "Fix add", {"test_calc.py::test_add": "assert -1 == 5"})
    attempt, allowance = (
        Attempt(1, load_agents(repo)["MARS"], ""),
        Allowance.fit(ModelSpec.parse("openai:x"), None, 400_000),
    )
    assert Brief("Fix add", tree, leads, attempt, allowance, "").write()[1][0] == "calc.py"
    return time.perf_counter() - started


def prompts(folder, server):
    repo, store = repository(folder / "large", CALC | real_files()), Store(folder / "store")
    store.create()
    cache = os.environ.get("NOVA_CACHE", "")
    os.environ["NOVA_CACHE"] = str(folder / "cache")
    yield at_most(f"first prompt among {FILES:,} files (s)", first_prompt(repo, store), 10)
    write(repo, {"calc.py": CALC["calc.py"] + "\n"})
    yield at_most("the same after an edit (s)", first_prompt(repo, store), 1)
    asked = []
    model, nova = server.model(lambda _: asked.append(time.perf_counter()) or FIX), Nova(folder, **server.env)
    os.environ["NOVA_CACHE"], started = cache, time.perf_counter()
    nova.json("build", "Fix add", "--repo", repo, "--test", "pytest test_calc.py", "--model", model.spec, "--no-plan")
    yield Row("the same from the command's start, with Ray and the tests (s)", asked[0] - started)


def kills(folder, server):
    repo, model = repository(folder / "shop", feature.SHOP), server.model(feature.answer)
    result, _, _ = feature.build_with_kills(Nova(folder, **server.env, NOVA_ROUNDS="1"), repo, model, PHASES)
    assert result["status"] == "verified"
    unkilled, repo = server.model(feature.answer), repository(folder / "calm/shop", feature.SHOP)
    feature.build_with_kills(Nova(folder / "calm", **server.env, NOVA_ROUNDS="1"), repo, unkilled, [])
    yield at_most(
        f"model calls repeated after a kill in each of {len(PHASES)} phases",
        len(model.prompts) - len(unkilled.prompts),
        0,
    )


def small_job(folder):
    def tokens(option):
        repo = repository(folder / option, {path.name: path.read_bytes() for path in DEMO.glob("*.py")})
        return sum(Nova(folder).json("build", REQUEST, "--repo", repo, "--model", "local", option)["tokens"].values())

    whole, bare = tokens("--yes"), tokens("--no-plan")
    yield Row(
        "tokens for a small job on the embedded model, against --no-plan",
        whole,
        bare,
        whole / bare,
        "<= 1.5x",
        whole <= 1.5 * bare,
    )


def run(folder, options):
    with MockServer() as server:
        yield from prompts(folder, server)
        yield from kills(folder, server)
        server.shutdown()
    yield from small_job(folder)
