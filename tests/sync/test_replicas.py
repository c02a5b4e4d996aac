import contextlib
import os
import shutil
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nova_actors.journal.store import Store
from nova_actors.oversight.audit import Filter, Trail
from nova_ray.sync import workflows
from nova_ray.sync.link import Message
from nova_ray.sync.log import Unsound
from tests.devices import Device, Wire, converge, pair
from tests.projects import bytes_under

FLOW = "name: a\nnodes:\n  one: 1\n  two: 2\n  three: 3\n"


@contextlib.contextmanager
def three(folder):
    """The first and the last have only met through the second."""
    with contextlib.ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setattr("nova_ray.sync.logbook.keys_folder", lambda: folder / "keys")
        a, b, c = (stack.enter_context(Device(folder / name)) for name in "abc")
        pair(a, b)
        pair(b, c)
        yield a, b, c


@pytest.fixture
def devices(tmp_path):
    with three(tmp_path) as made:
        yield made


def alerts(device):
    with contextlib.closing(Trail(Store(device.home))) as trail:
        return " ".join(f"{event['what']}: {event['details']}" for event in trail.events(Filter(actor="sync")))


def edit_rule(device, key, **rule):
    entry = device.memory.get(key)
    device.memory.replace(entry.model_copy(update={"rule": entry.rule.model_copy(update=rule)}))


def test_concurrent_edits_merge_through_a_third_device(devices):
    a, b, c = devices
    rule = a.memory.add("No prints", rule={"strength": "forbid"})
    (a.home / "workflows/a.yaml").write_text(FLOW)
    a.memory.within("pool project in /elsewhere").add("Not shared")
    converge((a, b), (b, c))
    edit_rule(a, rule, pattern="print")
    edit_rule(c, rule, files=("src/**",))
    for device, line, city, year in ((a, "one: 1", "Paris", "2020"), (c, "three: 3", "Oslo", "2024")):
        (device.home / "workflows/a.yaml").write_text(FLOW.replace(line, f"{line}0"))
        (device.home / "workflows/same.yaml").write_text(FLOW)
        (device.home / "workflows/other.yaml").write_text(city)
        device.memory.add("We chose Postgres", pinned=device is c)
        device.memory.add(f"Ana lives in {city}", subject="Ana", attribute="city", at=year)
    converge((a, b), (b, c))
    assert a.contents() == b.contents() == c.contents()
    assert c.texts() == ["Ana lives in Oslo", "Ana lives in Paris", "No prints", "We chose Postgres"]
    assert a.memory.recall("Postgres")[0].pinned and a.memory.recall("Ana lives")[0].text == "Ana lives in Oslo"
    assert (b.memory.get(rule).rule.pattern, b.memory.get(rule).rule.files) == ("print", ("src/**",))
    assert sorted(b.contents()[1].values()) == ["Oslo", "Paris", FLOW, FLOW.replace("1", "10").replace("3", "30")]
    assert b"Not shared" not in bytes_under(a.home / "sync-1")


def test_a_forget_leaves_every_log_and_does_not_come_back(devices):
    a, b, c = devices
    keys = [a.memory.add("The canary sings"), a.memory.add("A canary rule", rule={}), a.memory.add("This stays")]
    converge((a, b))
    a.memory.export(a.folder / "before.jsonl")
    b.memory.add("Drawn from the canary", sources=keys[:1])
    b.memory.pin(keys[0])
    b.settle()
    a.memory.forget(*keys[:2])
    assert b"canary" not in bytes_under(a.home)
    converge((a, b), (b, c))
    for device in devices:
        assert device.texts() == ["This stays"] and b"canary" not in bytes_under(device.home)
        assert device.book.rows("SELECT * FROM documents") == [] and "Refused" not in alerts(device)
    a.memory.import_file(a.folder / "before.jsonl")  # which is the user's own doing
    converge((a, b), (b, c))
    assert a.contents() == c.contents() and len(c.texts()) == 3


def tamper(row, how):
    return {
        "signature does not match": row._replace(data=row.data.replace("Tea", "Rum")),
        "nobody has forgotten": row.erased(),
        "larger than 1 MB": row._replace(data=row.data + " " * 10**6),
    }[how]


@pytest.mark.parametrize("how", ["signature does not match", "nobody has forgotten", "larger than 1 MB"])
def test_what_a_relay_has_changed_is_refused_and_audited_and_sync_goes_on(devices, how):
    a, b, c = devices
    a.memory.add("Tea")
    b.memory.add("Toast")
    converge((a, b))

    def meddle(message):
        if message.batch and message.batch.log == f"{a.book.identity.id}.memory":
            message.batch.rows[0] = tamper(message.batch.rows[0], how)

    (wire := Wire(b, c)).drain(meddle)
    c.settle()
    assert c.texts() == ["Toast"] and how in alerts(c) and wire.sessions[1].has_refused
    converge((b, c))
    assert c.texts() == ["Tea", "Toast"]


def test_replayed_and_undecodable_entries_are_skipped(devices):
    a, b, _ = devices
    with a.book.turn():
        rule = {"revision": 1, "salt": "", "document": "AAAA"}
        a.book.write("memory", [("memory", "user/mem_1", [1]), ("rule", f"user/mem_{'0' * 16}", rule)])
        a.book.write(
            "workflows", [("workflow", f"../../x.yaml@{'0' * 14}", ""), ("workflow", f"x.yaml@{'0' * 14}", "AA==")]
        )
    a.memory.add("Tea")
    a.settle()
    seen, wire = [], Wire(a, b)
    wire.drain(seen.append)
    wire.sessions[1].hear(next(Message(batch=m.batch) for m in seen if m.batch and m.batch.log.endswith("memory")))
    b.settle()
    assert b.contents() == a.contents() and b.texts() == ["Tea"]
    assert "cannot be decoded" in alerts(b) and "replay" in alerts(b)


@pytest.mark.parametrize("writes_on", [False, True])
def test_a_device_that_goes_back_to_a_backup_is_noticed_and_nothing_is_lost(devices, writes_on):
    a, b, c = devices
    forgotten = a.memory.add("Before")
    converge((a, b), (b, c))
    shutil.copytree(a.folder, backup := a.folder.with_name("restored"))
    a.memory.add("Between")
    a.memory.forget(forgotten)
    converge((a, b))
    with Device(backup) as again:
        if writes_on:
            again.memory.add("After")
            converge((again, c))
        converge((again, b), (b, c))
        assert again.texts() == b.texts() == c.texts() == ["After"] * writes_on + ["Between"]
        assert "went back to a backup" in alerts(again)


def test_a_log_that_is_damaged_on_disk_is_fetched_again(devices):
    a, b, c = devices
    a.memory.add("Tea")
    converge((a, b))
    for device in (a, b):
        [path] = (device.home / "sync-1/logs").glob("*.memory.*/*.arrows")
        path.write_bytes(path.read_bytes().replace(b"Tea", b"Rum"))
        (device.home / "sync-1/revision").write_text("as at a restart")
    converge((a, b), (b, c))
    assert a.texts() == c.texts() == ["Tea"] and "damaged" in alerts(a)


def test_a_revoked_device_is_shut_out_everywhere_and_what_it_wrote_before_stays(devices, tmp_path):
    a, b, c = devices
    a.memory.add("Earlier")
    converge((a, b))
    b.replica.revoke(a.book.identity.id[:8])
    a.memory.add("Later")
    a.settle()
    converge((b, c))
    assert c.texts() == ["Earlier"]
    with Device(tmp_path / "stranger") as stranger:
        pair(a, stranger)
        for intruder, target in ((a, b), (a, c), (stranger, c)):
            with pytest.raises(Unsound, match="revoked"):
                Wire(target, intruder).sessions[0].hear(Message())


INDEX = st.integers(0, 5)
STEPS = st.lists(
    st.tuples(
        st.sampled_from(["add", "rule", "edit", "pin", "forget", "file", "settle", *["deliver"] * 5]),
        INDEX,
        INDEX,
        st.booleans(),
    ),
    min_size=12,
    max_size=40,
)


@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 12)))
@given(STEPS)
def test_devices_converge_under_any_order_duplication_and_delay(steps):
    with tempfile.TemporaryDirectory() as folder, three(Path(folder)) as devices:
        a, b, c = devices
        a.memory.add("Shared rule", rule={"strength": "forbid"})
        (a.home / "workflows/a.yaml").write_text(FLOW)
        converge(*(links := [(a, b), (b, c)]))
        wires, added, forgotten = [Wire(*link) for link in (*links, (a, c))], {"Shared rule"}, {}
        for action, who, which, flag in steps:
            device, wire, side = devices[who % 3], wires[who % 3], who // 3
            entries, path = device.memory.timeline(), device.home / "workflows/a.yaml"
            entry = entries[which % len(entries)] if entries else None
            if action in ("add", "rule"):
                added.add(text := f"{action} number {which}")
                device.memory.add(text, rule={} if action == "rule" else None)
            elif action == "edit" and entry and entry.rule:
                edit_rule(device, entry.id, **{"files" if flag else "agents": (f"n{which}",)})
            elif action == "pin" and entry:
                device.memory.pin(entry.id, flag)
            elif action == "forget" and entry:
                forgotten[entry.id] = entry.text
                device.memory.forget(entry.id)
            elif action == "file":
                path.write_text(f"{FLOW}  n{who}: {which}\n") if which else path.unlink(missing_ok=True)
            elif action == "deliver":
                for _ in range(3):
                    wire.inboxes[side := 1 - side].append(Message())
                    wire.deliver(side, which % len(wire.inboxes[side]), again=flag)
            if action == "settle" or flag:
                device.settle()
        converge(*links)
        assert a.contents() == b.contents() == c.contents()
        assert added - set(forgotten.values()) <= set(a.texts()) and not any(map(a.memory.get, forgotten))


@pytest.mark.parametrize("forgetter", [0, 1])
def test_forgetting_either_twin_forgets_both_and_what_was_drawn_from_them(devices, forgetter):
    a, b, _ = devices
    keys = [device.memory.add("Tea", id=f"mem_{str(number) * 16}") for number, device in enumerate((a, b))]
    b.memory.add("Drawn from it", sources=keys[1:])
    a.settle(), b.settle(), Wire(a, b).drain(), a.settle()
    devices[forgetter].memory.forget(keys[forgetter])
    converge((a, b))
    assert a.texts() == b.texts() == []


def test_a_fact_that_was_said_again_prevails_over_one_from_between(devices):
    a, b, _ = devices
    for device, city, year in ((a, "Paris", "2020"), (b, "Berlin", "2021"), (a, "Paris", "2022")):
        device.memory.add(f"Ana lives in {city}", subject="Ana", attribute="city", at=year)
    converge((a, b))
    assert a.contents() == b.contents() and b.memory.recall("Ana")[0].text == "Ana lives in Paris"


def test_losing_the_logs_of_devices_neither_unpairs_nor_lifts_a_revocation(devices):
    a, b, c = devices
    converge((a, b), (b, c))
    b.replica.revoke(c.book.identity.id)
    converge((a, b))
    for path in (a.home / "sync-1/logs").glob("*.devices.*/*.arrows"):
        path.write_bytes(b"rubbish")
    (a.home / "sync-1/revision").write_text("as at a restart")
    a.memory.add("Tea")
    a.settle()
    assert not a.book.circle.trusts(c.book.identity.id)
    converge((a, b))
    assert b.texts() == ["Tea"]


def test_a_workflow_survives_a_crash_as_it_is_written_and_one_that_cannot_be_stops_nothing(devices, monkeypatch):
    a, b, _ = devices
    (a.home / "workflows/a.yaml").write_text("a: 1")
    (a.home / "workflows/b.yaml").write_text("b: 1")
    (b.home / "workflows/b.yaml").mkdir()
    converge((a, b))
    (a.home / "workflows/a.yaml").write_text("a: 1\nb: 2")
    a.settle(), Wire(a, b).drain()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        leave = workflows._leave
        patch.setattr(
            workflows, "_leave", lambda book, name, left: 1 / 0 if name == "a.yaml" else leave(book, name, left)
        )
        b.settle()
    converge((a, b))
    assert {(device.home / "workflows/a.yaml").read_text() for device in (a, b)} == {"a: 1\nb: 2"}
    assert "b.yaml does not sync" in alerts(b)


def test_a_peer_is_not_called_synced_before_it_has_what_was_written_before_the_link(devices, monkeypatch):
    monkeypatch.setattr("nova_ray.sync.shares.AT_ONCE", 2)
    a, b, _ = devices
    a.memory.add_many([{"text": f"Note {n}"} for n in range(7)])
    (a.home / "workflows/a.yaml").write_text(FLOW)
    wire = Wire(a, b)
    while not wire.sessions[1].is_synced:  # at which `nova sync now` hangs up
        wire.deliver(bool(wire.inboxes[1]))
    b.settle()
    assert len(b.texts()) == 7 and b.contents() == a.contents()


def test_a_look_for_changes_cannot_deadlock_with_a_session(devices):
    a, *_ = devices
    looking, memories = threading.Thread(target=a.replica.stamp), a.replica._memory.library._lock
    with a.book.turn():  # as a session does, which then takes the memory's lock
        looking.start()
        looking.join(0.2)
        if is_free := memories.acquire(timeout=5):
            memories.release()
    looking.join()
    assert is_free
