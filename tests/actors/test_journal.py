import resource
import shutil

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nova_ray as nova
from nova_actors.journal import checkpoints, journal, segment
from nova_actors.journal.recorder import Recorder
from nova_actors.journal.store import Store
from tests.flows import Log, counter, tallies, tally


def written(home, count, *, finish=False):
    """A run of `count` commits: its folder, its records, and its file as a crash would leave it."""
    shutil.rmtree(home, ignore_errors=True)
    store = Store(home)
    with Recorder(store, "run") as recorder:
        for number in range(count):
            recorder.write("note", f"n{number}", "é" * number)
            recorder.flush()
        crashed = segment.segment_path(store.folder("run"), 0).read_bytes()
        if finish:
            recorder.write("stop", "", {"status": "done", "reason": ""})
    return store.folder("run"), list(journal.read(store.folder("run"))), crashed


@given(st.integers(0, 3000), st.booleans())
def test_a_torn_tail_loses_only_the_last_commit_and_the_journal_goes_on(tmp_path, cut, zeros):
    folder, records, crashed = written(tmp_path / "home", 6)
    kept = crashed[: len(segment.LOOSE_HEADER) + cut]
    segment.segment_path(folder, 0).write_bytes(kept.ljust(len(crashed) if zeros else 0, b"\0"))
    found = list(journal.read(folder))
    assert found == records[: len(found)]
    assert len(found) >= len(segment.MESSAGE.findall(kept)) - 2
    with Recorder(Store(tmp_path / "home"), "run") as recorder:
        recorder.write("note", "after", 1)
    assert [record.key for record in journal.read(folder)] == [*(record.key for record in found), "after"]


@settings(max_examples=600)
@given(st.booleans(), st.data())
def test_damage_anywhere_in_a_closed_journal_is_reported_or_harmless(tmp_path, finish, data):
    folder, records, _ = written(tmp_path / "home", 5, finish=finish)
    content = bytearray((path := segment.segment_path(folder, 0)).read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    path.write_bytes(content)
    try:
        assert list(journal.read(folder)) == records
    except nova.NovaError as error:
        assert str(path) in str(error)


def test_a_finished_run_that_is_cut_short_is_damaged_not_resumed(tmp_path):
    folder, _, _ = written(tmp_path / "home", 5, finish=True)
    path = segment.segment_path(folder, 0)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(nova.JournalDamaged):
        list(journal.read(folder))


def test_a_newer_format_is_refused(tmp_path):
    folder, _, _ = written(tmp_path / "home", 1)
    segment.segment_path(folder, 0).write_bytes(segment.SCHEMA.with_metadata({"nova.format": "2"}).serialize())
    with pytest.raises(nova.UsageError, match="newer nova-ray"):
        list(journal.read(folder))


@pytest.mark.parametrize("state", ["open", "closed", "finished"])
def test_plain_pyarrow_reads_a_journal(tmp_path, state):
    folder, records, crashed = written(tmp_path / "home", 5, finish=state == "finished")
    content = crashed if state == "open" else segment.segment_path(folder, 0).read_bytes()
    assert pa.ipc.open_stream(content).read_all()["data"].to_pylist() == [record.data for record in records]


def test_a_second_owner_is_fenced_out(tmp_path):
    with Recorder(Store(tmp_path), "run"), pytest.raises(nova.UsageError, match="another process"):
        Recorder(Store(tmp_path), "run")


def size_of(runtime, flow):
    run = runtime.start(flow)
    run.result()
    return sum(path.stat().st_size for path in runtime.store.folder(run.id).iterdir())


def test_twice_the_turns_make_twice_the_journal(runtime):
    short, long = (size_of(runtime, counter(turns, "turn " * 400)) for turns in (300, 600))
    assert short < 300 * 2300
    assert long < 2.1 * short


def test_checkpoints_are_only_a_cache_and_hide_no_damage(runtime):
    run = runtime.start(counter(4000))
    run.result()
    folder = runtime.store.folder(run.id)
    expected = runtime.store.load(run.id)
    cache, first = folder / checkpoints.FILE, segment.segment_path(folder, 0)
    intact, content = cache.read_bytes(), first.read_bytes()
    for other in (intact.replace(b'"n":', b'"m":'), intact[:-50], b""):
        cache.write_bytes(other)
        assert runtime.store.load(run.id) == expected
    cache.write_bytes(intact)
    first.write_bytes(content.replace(b'"n":7,', b'"n":8,'))
    with pytest.raises(nova.JournalDamaged):
        runtime.store.load(run.id)
    first.unlink()
    with pytest.raises(nova.JournalDamaged, match="lacks records"):
        runtime.store.load(run.id)
    shutil.rmtree(folder)


def test_a_full_disk_pauses_the_run_and_no_step_is_lost(runtime, tmp_path):
    def limit_files(size):
        flow = nova.Workflow("limit", Log)
        flow.step(lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1)), name="set", start=True)
        runtime.start(flow).result()

    flow = nova.Workflow("grow", Log)
    flow.step(
        lambda state: {"n": int(tally(tmp_path / "t", state.n + 1)), "log": ["x" * 9000]}, name="grow", start=True
    )
    flow.edge("grow", "grow", when=lambda state: state.n < 100)
    limit_files(600_000)
    try:
        run = runtime.start(flow)
        with pytest.raises(nova.RunPaused, match="disk is full"):
            run.result()
    finally:
        limit_files(-1)
    assert runtime.runs.status(run.id) == "paused"
    assert runtime.start(flow, run_id=run.id).result().n == 100
    assert len(tallies(tmp_path / "t")) == 100
