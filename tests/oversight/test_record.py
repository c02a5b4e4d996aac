import collections
import contextlib
import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nova_ray
from nova_actors.history.runs import Runs
from nova_actors.journal import journal, seals
from nova_actors.journal.recorder import Recorder
from nova_actors.journal.store import Store
from nova_actors.oversight import audit
from nova_actors.oversight.spans import spans_of, waterfall
from tests.flows import counter
from tests.mock_model import Text
from tests.projects import ACCEPT, CALC, FIX, bytes_under, repository
from tests.receiver import Receiver

MANY = CALC | {f"docs/page{n}.txt": "words " * 3000 for n in range(8)}


def test_a_receiver_gets_one_whole_trace_across_processes_with_the_ledgers_tokens(nova, server, tmp_path):
    model, receiver = server.model(lambda prompt: ACCEPT if "Review the" in prompt else FIX), Receiver()
    nova.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "NOVA_ATTEMPTS": "2"}
    nova.json("build", "Fix add", "--repo", repository(tmp_path / "repo", CALC), "--model", model.spec, code=3)
    nova.json("approve", "last", code=3)
    run = nova.json("show", "last")

    spans = receiver.spans()
    ids = {span.span_id for span in spans}
    assert len({span.trace_id for span in spans}) == 1 and len(ids) == len(spans)
    assert [span.name for span in spans if span.parent_span_id not in ids] == ["invoke_workflow nova.build.1"]
    tokens = collections.Counter()
    for span in spans:
        tokens.update({(span.name.split()[0], a.key): a.value.int_value for a in span.attributes if "usage" in a.key})
    assert tokens == {("chat", f"gen_ai.usage.{part}_tokens"): count for part, count in run["tokens"].items()}
    assert {"invoke_agent MARS", "invoke_agent MERCURY", "step execute#1"} <= {span.name for span in spans}
    assert b"gen_ai.client.token.usage" in b"".join(receiver.bodies["/v1/metrics"]) and receiver.bodies["/v1/logs"]
    assert not any(b"return a" in body for bodies in receiver.bodies.values() for body in bodies)

    drawn = nova("trace", "last").stdout
    assert spans[0].trace_id.hex() in drawn and "*   baseline#1" in drawn
    events = nova.json("audit", "--kind", "approval")
    assert [event["what"] for event in events] == ["Asked in validate#1", "Approved", "Asked in ship#1"]
    assert sum(row["tokens"] for row in nova.json("audit", "--summary")) == sum(run["tokens"].values())


def test_a_run_cut_off_anywhere_has_no_orphan_and_the_tokens_of_its_ledger(builds):
    done = builds.start(MANY, MARS=[Text(calls=[("search", {"text": "=add"})]), FIX])
    records = list(journal.read(builds.runtime.store.folder(builds.id)))
    for count in range(1, len(records) + 1):
        spans = spans_of(builds.id, records[:count])[1]
        assert {span.parent for span in spans} <= {"", *(span.id for span in spans)}
    rows = waterfall(builds.id, records)
    assert rows[0]["tokens"] == sum(done["tokens"].values())
    assert ("tool", "search", "MARS") in {(row["kind"], row["name"], row["agent"]) for row in rows}
    with contextlib.closing(audit.Trail(builds.runtime.store)) as trail:
        [call] = trail.events(audit.Filter(builds.id, "tool", "mars", text="=add"))
    assert call["what"] == "Called search" and call["trace"] == rows[0]["trace"]


def finished(home, run_id="one", text="text"):
    (store := Store(home)).create()
    with Recorder(store, run_id) as recorder:
        recorder.write("start", "", {"workflow": "w"})
        for number in range(6):
            recorder.write("denial", str(number), {"agent": "A", "reason": text})
        recorder.write("note", "alert of a step's own", "any shape")
        recorder.write_stop("done", "")
    return store


@settings(max_examples=40)
@given(st.sampled_from(["change", "erase", "remove", "swap", "cut", "delete"]), st.integers(1, 6), st.booleans())
def test_verify_finds_any_tampering_even_with_the_chain_made_anew(tmp_path_factory, how, place, unseal):
    store = finished(home := tmp_path_factory.mktemp("home"))
    head = audit.verify(store).head
    assert audit.verify(store).problems == []
    [(_, segment)] = journal.segments(store.folder("one"))
    entries = [(r.kind, r.key, json.loads(r.data)) for r in segment.records(0)]
    if how == "erase":
        segment.erase({place: "{}"})
    elif how == "delete":
        segment.path.unlink()
    else:
        changed = {"change": [("note", "x", 1), entries[place + 1]], "remove": [entries[place + 1]]}
        entries[place : None if how == "cut" else place + 2] = changed.get(
            how, entries[place + 1 : place - 1 : -1] * (how == "swap")
        )
        segment.path.write_bytes(journal.first_segment(entries))
    if unseal:
        (home / seals.FILE).write_bytes(b"")
    assert audit.verify(store, head=head if unseal else None).problems


def test_a_crash_just_after_the_end_raises_no_alarm_and_lets_nothing_be_added(tmp_path):
    store, path = finished(tmp_path), tmp_path / seals.FILE
    path.write_bytes(before_the_stop := path.read_bytes().splitlines(keepends=True)[0])
    assert audit.verify(store).problems == []
    with Recorder(store, "one") as recorder:
        recorder.write("stop", "", {"status": "cancelled", "reason": "Forged"})
    path.write_bytes(before_the_stop)
    assert "not signed" in audit.verify(store).problems[0]


def test_a_run_that_cannot_be_signed_does_not_end_until_it_can(runtime):
    path, flow = runtime.store.home / seals.FILE, counter(3)
    path.touch()
    kept = path.rename(path.with_suffix(".kept"))
    path.mkdir()
    try:
        with pytest.raises(nova_ray.RunFailed, match=seals.FILE):
            (run := runtime.start(flow)).result()
    finally:
        path.rmdir()
        kept.rename(path)
    assert runtime.start(flow, run_id=run.id).result().n == 3
    assert audit.verify(runtime.store, run.id).problems == []


def test_an_export_is_inert_and_redacted_and_pruning_leaves_no_copy_and_no_complaint(nova, tmp_path):
    finished(nova.home, text="=HYPERLINK(zqxcanary) sk-" + "a" * 30), finished(nova.home, "two")
    assert nova.json("audit", "--severity", "warning", "--run", "one", "--export", tmp_path / "a.csv")["exported"] == 6
    assert {row["details"] for row in csv.DictReader((tmp_path / "a.csv").open())} == {
        "'=HYPERLINK(zqxcanary) <hidden secret>"
    }
    Runs(nova.home).prune(["one"])
    assert b"zqxcanary" not in bytes_under(nova.home) and nova.json("audit", "verify")["runs"] == 1
    first, *rest = (nova.home / seals.FILE).read_bytes().splitlines(keepends=True)
    (nova.home / seals.FILE).write_bytes(b"".join([*rest, first]))
    assert "out of order" in nova.json("audit", "verify", code=1)["problems"][0]
