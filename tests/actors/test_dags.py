"""Graphs built with Ray's own `.bind()`."""

import dataclasses
import threading

import numpy as np
import pyarrow as pa
import pytest
import ray
from ray.dag import InputNode, MultiOutputNode

import nova_ray as nova
from tests.flows import tallies, tally


@ray.remote
def add(a, b, path=None):
    if path:
        tally(path, f"{a}+{b}")
    return a + b


@ray.remote
def unless_missing(value, path):
    assert tallies(path), "not mended yet"
    return value


def test_inputs_outputs_and_nested_arguments_work_as_in_ray(runtime):
    @ray.remote
    def total(parts):
        return sum(ray.get(parts))

    with InputNode() as given:
        left, right = add.bind(given["x"], 1), add.bind(given.y, b=2)
        dag = MultiOutputNode([total.bind([left, right]), left, given["x"]])
    assert runtime.start(dag, {"x": 10, "y": 20}).result() == [33, 11, 10]


def test_a_resume_redoes_no_finished_node(runtime, tmp_path):
    def dag():
        done = add.bind(add.bind(1, 2, tmp_path / "t"), 4, tmp_path / "t")
        return add.bind(unless_missing.bind(done, tmp_path / "mended"), add.bind(5, 5, tmp_path / "t"))

    run = runtime.start(dag())
    with pytest.raises(nova.RunFailed, match="unless_missing failed: AssertionError"):
        run.result()
    tally(tmp_path / "mended")
    assert runtime.start(dag(), run_id=run.id).result() == 17
    assert sorted(tallies(tmp_path / "t")) == ["1+2", "3+4", "5+5"]
    with pytest.raises(nova.UsageError, match="another 'graph'"):
        runtime.start(add.bind(1, 1), run_id=run.id)


@pytest.mark.parametrize(("storable", "calls"), [(True, ["1", "2", "4"]), (False, ["1", "2", "1", "2", "4"])])
@pytest.mark.parametrize("live", [False, True])
def test_an_actor_resumes_with_its_state(runtime, tmp_path, storable, calls, live):
    @ray.remote(num_cpus=0)
    class Sum:
        def __init__(self):
            self.total, self.lock = 0, None if storable else threading.Lock()

        def add(self, n):
            self.total += int(tally(tmp_path / "t", n))
            return self.total

    def dag():
        actor = Sum.remote() if live else Sum.bind()
        first, second = actor.add.bind(1), actor.add.bind(2)
        return MultiOutputNode([actor.add.bind(unless_missing.bind(4, tmp_path / "mended")), second, first])

    run = runtime.start(dag())
    with pytest.raises(nova.RunFailed):
        run.result()
    tally(tmp_path / "mended")
    assert runtime.start(dag(), run_id=run.id).result() == [7, 3, 1]
    assert tallies(tmp_path / "t") == calls


def test_a_graph_deeper_than_pythons_stack_runs(runtime):
    node = 0
    for _ in range(1200):
        node = add.bind(node, 1)
    assert runtime.start(node).result() == 1200


@dataclasses.dataclass
class Fit:
    weights: np.ndarray
    score: np.float32


def test_arrays_and_tables_stay_columnar_and_are_stored_once(runtime):
    @ray.remote
    def make():
        return np.arange(300_000, dtype=np.int32).reshape(3, -1).T

    @ray.remote
    def fit(array) -> Fit:
        return Fit(array, np.float32(0.5))

    @ray.remote
    def others():
        return pa.table({"word": ["a", None]}), np.array([True]), np.array(["é"]), np.empty((0, 2)), np.array(3)

    before = set(runtime.store.blobs.folder.iterdir())
    fitted, (table, *arrays) = runtime.start(MultiOutputNode([fit.bind(make.bind()), others.bind()])).result()
    assert (fitted.weights[1].tolist(), fitted.weights.dtype, type(fitted.score)) == (
        [1, 100001, 200001],
        "i4",
        np.float32,
    )
    assert (table["word"].to_pylist(), [a.tolist() for a in arrays]) == (["a", None], [[True], ["é"], [], 3])
    [large] = [path for path in set(runtime.store.blobs.folder.iterdir()) - before if path.stat().st_size > 100_000]
    assert pa.ipc.open_file(large).read_all().schema.types == [pa.int32()]
