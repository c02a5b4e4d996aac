import concurrent.futures
import datetime
import itertools
import sqlite3
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nova_ray as nova
from tests.projects import bytes_under

CANARY = "zqxcanary"


class Letters:
    """A quick embedder: texts that share letter pairs are alike."""

    def __init__(self, name="letters", size=64):
        self.name, self.size = name, size

    def embed(self, text):
        pairs = [(ord(a) * 31 + ord(b)) % self.size for a, b in itertools.pairwise(text)]
        return np.bincount([0, *pairs], minlength=self.size).astype(np.float32)


@pytest.fixture
def memory(tmp_path):
    with nova.Memory.open(tmp_path / "store", scope="mars", embedder=Letters()) as opened:
        yield opened


def texts(entries):
    return [entry.text for entry in entries]


def chatter(count, **fields):
    return [{"text": f"filler number {n} about item{n}", **fields} for n in range(count)]


def test_recall_goes_by_meaning_speaker_date_and_the_question_before(tmp_path):
    turns = [
        ("s1", "2026-03-02", "Ana", "We chose Postgres"),
        ("s1", "2026-03-02", "Ben", "I adopted a puppy"),
        ("s2", "2026-05-09", "Ana", "I adopted a kitten"),
        ("s2", "2026-05-09", "Ana", "Which port does the staging server use?"),
        ("s2", "2026-05-09", "Ben", "8443, I think"),
        ("s3", "2026-07-01", "Ben", "The weather is fine"),
    ]
    with nova.Memory.open(tmp_path, scope="mars") as memory:
        for session, at, speaker, text in turns:
            memory.add(text, speaker=speaker, session=session, at=at)
        assert texts(memory.recall("which database?", k=1)) == ["We chose Postgres"]
        assert texts(memory.recall("What pet did Ben adopt?", k=1)) == ["I adopted a puppy"]
        assert texts(memory.recall("what pet did ana adopt?", k=1)) == ["I adopted a kitten"]
        assert texts(memory.recall("what was adopted in March 2026", k=1)) == ["I adopted a puppy"]
        assert "8443, I think" in texts(memory.recall("staging port", k=2))


def test_without_the_network_recall_goes_by_keywords_says_so_and_catches_up(tmp_path, nova):
    offline = nova.env | {"NOVA_CACHE": str(tmp_path / "cache"), "HF_ENDPOINT": "http://127.0.0.1:9"}
    online, nova.env = nova.env, offline
    assert "keywords alone" in nova("memory", "add", "We chose Postgres").stderr
    assert [hit["text"] for hit in nova.json("memory", "recall", "postgres")] == ["We chose Postgres"]
    assert nova.json("memory", "recall", "which database?") == []
    nova.env = online
    assert [hit["text"] for hit in nova.json("memory", "recall", "which database?")] == ["We chose Postgres"]


@settings(max_examples=60)
@given(
    text=st.text(st.characters() | st.sampled_from('"\\*^():-+ ')) | st.sampled_from(["NEAR(a b)", "31 February 0000"])
)
def test_any_text_is_a_valid_query_and_a_valid_memory(tmp_path_factory, text):
    with nova.Memory.open(tmp_path_factory.getbasetemp() / "any", embedder=Letters()) as memory:
        key = memory.add(f"note {text}")
        assert key in [hit.id for hit in memory.recall(text, k=100)]


@pytest.mark.parametrize(
    ("text", "query"), [("我们选择了数据库", "数据库"), ("Café Müller", "muller"), ("fix parseDate", "date")]
)
def test_keywords_reach_other_scripts_and_names_in_code(tmp_path, text, query):
    with nova.Memory.open(tmp_path, embedder=None) as memory:
        memory.add_many([{"text": text}, *chatter(5)])
        assert texts(memory.recall(query)) == [text]


def test_a_small_scope_or_a_narrow_filter_still_gets_its_k_hits(memory):
    memory.within("venus").add_many(chatter(1000))
    memory.add_many([*chatter(990), *({"text": f"lesson {n}", "kind": "procedural"} for n in range(10))])
    memory.within("io").add_many({"text": f"other {n}"} for n in range(10))
    assert len(memory.within("io").recall("filler number", k=10)) == 10
    assert [hit.kind for hit in memory.recall("filler", k=10, kinds=["procedural"])] == ["procedural"] * 10


def test_a_scope_reads_only_the_pools_that_it_is_given(memory):
    memory.within("team").add("Deploy on Tuesdays")
    assert memory.recall("deploy") == []
    assert texts(memory.within("mars", ["team"]).recall("deploy")) == ["Deploy on Tuesdays"]
    assert memory.within("mars", ["team"]).forget_scope() == 0


@settings(max_examples=15)
@given(st.permutations([("Paris", "2020-01-01"), ("Berlin", "2022-01-01"), ("Oslo", "2024-01-01")]))
def test_a_fact_supersedes_only_its_subject_and_attribute_in_any_order(tmp_path_factory, moves):
    with nova.Memory.open(tmp_path_factory.mktemp("facts"), embedder=None) as memory:
        memory.add("Ben lives in Rome", subject="Ben", attribute="city", at="2019-01-01")
        memory.add("Ana lives for chess", subject="Ana", attribute="hobby", at="2019-01-01")
        for city, at in moves:
            memory.add(f"Ana lives in {city}", subject="ana ", attribute="City", at=at)
        others = {"Ben lives in Rome", "Ana lives for chess"}
        assert set(texts(memory.recall("lives"))) == others | {"Ana lives in Oslo"}
        assert set(texts(memory.recall("lives", as_of="June 2022"))) == others | {"Ana lives in Berlin"}
        assert texts(memory.timeline(since="2020", until="2022")) == ["Ana lives in Paris", "Ana lives in Berlin"]
        memory.forget(memory.add("Ana lives in Oslo", subject="Ana", attribute="city"))
        assert set(texts(memory.recall("lives"))) == others | {"Ana lives in Berlin"}


def test_concurrent_adds_of_one_fact_store_it_once_and_each_sees_the_others(tmp_path):
    def add(number):
        with nova.Memory.open(tmp_path, embedder=Letters()) as memory:
            memory.add(f"Only from {number}")
            return memory.add("We chose  Postgres." if number % 2 else "we chose Postgres")

    with nova.Memory.open(tmp_path, embedder=Letters()) as reader, concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(add, range(8)))) == 1
        assert len(reader.recall("from", k=20)) == 9
        add(8)
        assert len(reader.recall("from", k=20)) == 10


def test_an_acknowledged_add_survives_kill_9_while_another_process_writes(tmp_path):
    code = f"""import itertools, nova_ray
memory = nova_ray.Memory.open({str(tmp_path)!r}, embedder=None)
for n in itertools.count(): print(memory.add(f"theirs {{n}}"), flush=True)"""
    writer = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)
    with nova.Memory.open(tmp_path, embedder=Letters()) as memory:
        keys = [key for n in range(20) for key in (writer.stdout.readline().strip(), memory.add(f"ours {n}"))]
        writer.kill()
        keys += writer.communicate()[0].split()
        assert all(map(memory.get, keys))


@pytest.mark.parametrize("archived", [False, True])
def test_a_forgotten_memory_leaves_no_byte_in_any_tier(tmp_path, memory, archived):
    turn = memory.add(f"My password is {CANARY}", speaker="Ana", session="s")
    memory.add(f"Ana's password is {CANARY}", sources=[turn], entities=[CANARY])
    memory.add_many(chatter(300, session="s"))
    vector = sqlite3.connect(next(tmp_path.rglob("memory.db"))).execute("SELECT code FROM vectors WHERE n=1").fetchone()
    with nova.Memory.open(tmp_path / "store", scope="mars", embedder=Letters()) as other:
        assert other.recall(CANARY)[0].text.endswith(CANARY)
        assert not archived or memory.tidy(after_days=0)["archived"] > 100
        assert memory.forget(turn) >= 2
        assert CANARY not in str(other.recall(CANARY, deep=True))
    stored = bytes_under(tmp_path)
    assert CANARY[3:].encode() not in stored and vector[0] not in stored
    assert texts(memory.recall("item7", k=1, deep=True)) == ["filler number 7 about item7"]


def test_a_forget_that_a_crash_cut_short_is_finished_by_the_next_open(tmp_path):
    code = f"""import os, nova_ray, nova_memory.forgetting
memory = nova_ray.Memory.open({str(tmp_path)!r}, embedder=None)
key = memory.add("secret {CANARY}"); memory.add("kept")
nova_memory.forgetting.scrub = lambda _: os._exit(0)
memory.forget(key)"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert CANARY.encode() in bytes_under(tmp_path)
    with nova.Memory.open(tmp_path, embedder=None) as memory:
        assert texts(memory.timeline()) == ["kept"]
        assert CANARY.encode() not in bytes_under(tmp_path)


def test_forgetting_a_scope_reports_the_count_and_touches_no_other(memory, tmp_path):
    memory.add_many([{"text": CANARY}, *chatter(149)])
    memory.tidy(after_days=0)
    memory.within("venus").add("stays")
    assert memory.forget_scope() == 150
    assert memory.recall("filler", deep=True) == [] and CANARY.encode() not in bytes_under(tmp_path)
    assert texts(memory.within("venus").recall("stays")) == ["stays"]


def test_compression_keeps_the_tail_the_originals_and_what_is_pinned_or_used(memory, monkeypatch):
    pinned, used, important = memory.add("pinned", pinned=True), memory.add("used"), memory.add("big", importance=1)
    turns = memory.add_many(chatter(30, session="old", speaker="Ana"))
    memory.add_many({"text": f"later {n}"} for n in range(100))
    memory.recall("used", k=1)
    memory.library.flush()
    assert memory.tidy() == {"archived": 0, "summaries": 0}
    later = datetime.datetime.now().timestamp() + 200 * 86_400
    monkeypatch.setattr("time.time", lambda: later)
    assert memory.tidy() == {"archived": 26, "summaries": 1}
    assert not any(memory.get(key).archived for key in (pinned, used, important, *turns[-4:]))
    assert turns[7] not in [hit.id for hit in memory.recall("item7", k=200)]
    assert memory.recall("item7", k=1, deep=True)[0].id == turns[7]
    assert any(hit.text.startswith("From 26 archived turns") for hit in memory.recall("archived turns"))
    memory.pin(turns[7])
    assert memory.recall("item7", k=1)[0].id == turns[7]


def test_changing_the_embedder_loses_nothing(memory, tmp_path):
    memory.add_many(chatter(150))
    memory.tidy(after_days=0)
    with nova.Memory.open(tmp_path / "store", scope="mars", embedder=Letters("wider", 128)) as changed:
        assert len(changed.recall("no such word", k=200, deep=True)) == 150
    assert len(memory.recall("no such word", k=200, deep=True)) == 150


@pytest.mark.parametrize("rows", ["id > 10", "id = 10"])
def test_a_damaged_keyword_index_rebuilds_itself(tmp_path, rows):
    with nova.Memory.open(tmp_path, embedder=None) as memory:
        memory.add_many(chatter(200))
    with sqlite3.connect(next(tmp_path.rglob("memory.db"))) as database:
        database.execute(f"UPDATE words_data SET block = x'ffffffffffffffffffff' WHERE {rows}")
    with nova.Memory.open(tmp_path, embedder=None) as memory:
        memory.add("one more")
        assert texts(memory.recall("item7")) == ["filler number 7 about item7"]


def test_the_core_is_bounded_and_each_block_is_replaced(memory):
    memory.edit_core("goal", "Ship it")
    memory.edit_core("goal", "Test it")
    with pytest.raises(nova.MemoryStoreError, match="Shorten or clear"):
        memory.edit_core("log", "x" * 2000)
    assert texts(memory.core()) == ["Test it"]
    memory.edit_core("goal", "")
    assert memory.core() == []


def test_an_export_comes_back_whole_and_importing_twice_adds_nothing(memory, tmp_path):
    turn = memory.add("I moved\nto Oslo \u2028 😀", speaker="Ana", session="s", at="2026-01-02T10:00:00+01:00")
    memory.add("Ana lives in Oslo", subject="Ana", attribute="city", sources=[turn], entities=["Oslo"], pinned=True)
    memory.add("No prints", rule=nova.Rule(strength="forbid", pattern=r"print\("), code={"a.py": ["1"]})
    memory.edit_core("goal", "Move")
    memory.add_many(chatter(120))
    memory.tidy(after_days=0)
    copy = memory.within("copy")
    assert memory.export(tmp_path / "all.jsonl") == 124
    copy.import_file(tmp_path / "all.jsonl"), copy.import_file(tmp_path / "all.jsonl")
    before, after = (
        [e.model_dump(exclude={"scope", "archived"}) for e in m.timeline(limit=999)] for m in (memory, copy)
    )
    assert before == after and copy.related("ana") == {"Oslo": 1}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,speaker,at\nHello; you,Ana,2026-03-04\nBye,Ben,2026-03-25\n"),
        (
            "a.CSV",
            "\ufeffMy notes;;\r\n\r\nDate;Speaker; Text \r\n"
            '04.03.2026;Ana;"Hello; you"\r\n;;\r\n25.03.2026;Ben;Bye\r\n',
        ),
        ("a.tsv", "id\tcontent\trole\ttimestamp\n1\tHello; you\tAna\t3/4/2026\n2\tBye\tBen\tMarch 25, 2026\n"),
        (
            "a.json",
            '{"results": [{"Memory": "Hello; you", "speaker": "Ana", "at": "4 Mar 2026"},'
            '{"text": "Bye", "speaker": "Ben", "at": "2026/03/25"}]}',
        ),
    ],
)
def test_files_as_people_save_them_import_alike(memory, tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    if name == "a.tsv":
        with pytest.raises(nova.MemoryStoreError, match="row 2: '3/4/2026' can be read day first or month first"):
            memory.import_file(tmp_path / name)
        (tmp_path / name).write_text(content.replace("March 25, ", "3/25/"))
    memory.import_file(tmp_path / name)
    found = [(entry.text, entry.speaker, str(entry.at.date())) for entry in memory.timeline()]
    assert found == [("Hello; you", "Ana", "2026-03-04"), ("Bye", "Ben", "2026-03-25")]


def test_one_bad_row_imports_nothing(memory, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "fine"}\n{"text": "bad", "importance": 7}\n')
    with pytest.raises(nova.MemoryStoreError, match="line 2: importance"):
        memory.import_file(tmp_path / "a.jsonl")
    assert memory.timeline() == []


def test_the_same_words_about_two_subjects_or_at_two_times_are_not_lost(memory):
    assert memory.add("Allergic to nuts", subject="Ana") != memory.add("Allergic to nuts", subject="Ben")
    for city, at in [("Paris", "2020"), ("Paris", "2025"), ("Oslo", "2023")]:
        memory.add(f"Lives in {city}", subject="Ana", attribute="city", at=at)
    assert [texts(memory.recall("lives", k=1, as_of=at)) for at in ("2024", None)] == [
        ["Lives in Oslo"],
        ["Lives in Paris"],
    ]


def test_more_pools_than_are_usually_kept_open_can_be_read_at_once(memory):
    memory.library.most_open = 2
    keys = [memory.within(name).add(name) for name in "abcd"]
    assert all(map(memory.within("a", ["b", "c", "d"]).get, keys))


def test_a_damaged_archive_keeps_nobody_from_the_rest(memory, tmp_path):
    keys = memory.add_many(chatter(150))
    memory.tidy(after_days=0)
    next(tmp_path.rglob("*.parquet")).write_bytes(b"cut")
    with pytest.raises(nova.MemoryStoreError, match="could not be checked"):
        memory.forget(keys[-1])
    with nova.Memory.open(tmp_path / "store", scope="mars", embedder=None) as again:
        assert again.recall("item148") and not again.get(keys[-1]) and again.forget_scope() == 149
