"""Recall and its speed through `nova.Memory`, beside mem0 and LangGraph's store on the same embedder.

The file holds conversations, each with dated `turns`, and `questions` with the ids of their `evidence` turns.
Large scopes are those turns among filler: their words in random order, so that a question's words are as common as
in real talk. A filler's vector is the sum of its two halves', which spares embedding a million texts.
"""

import concurrent.futures
import contextlib
import itertools
import json
import multiprocessing
import random
import statistics
import time
from pathlib import Path

import numpy as np

import nova_ray as nova
from bench import Row, at_most, faster
from nova_actors.memory.store import mini_lm
from nova_memory import ranking

HALVES = 2000
PEER_SIZES, PEER_QUERIES = 100_000, 30
TARGET_MS = {10_000: 10, 100_000: 40, 1_000_000: 100}


class Filler:
    """An embedder, which gives anything but its own filler to the real one."""

    name = "filler"

    def __init__(self, turns):
        self._random, self._real = random.Random(0), mini_lm()
        words = " ".join(turn["text"] for turn in turns).split()
        halves = (" ".join(self._random.choices(words, k=12)) for _ in range(HALVES))
        self._halves = {half: self._real.embed(half) for half in halves}

    def turns(self, count):
        halves, start = list(self._halves), time.mktime((2021, 1, 1, 0, 0, 0, 0, 0, 0))
        for n in range(count):
            text = " | ".join(self._random.sample(halves, 2))
            at = start + n // 25 * 25 / count * 4 * 365 * 86_400
            yield {"text": text, "session": f"filler {n // 25}", "speaker": f"P{n // 25 % 50}{'ab'[n % 2]}", "at": at}

    def embed(self, text):
        parts = [self._halves.get(half) for half in text.split(" | ")]
        if len(parts) != 2 or parts[0] is None:
            return self._real.embed(text)
        return (both := parts[0] + parts[1]) / np.linalg.norm(both)


class Ours:
    def __init__(self, folder, embedder):
        self.memory = nova.Memory.open(folder, embedder=embedder)

    def load(self, turns):
        return self.memory.add_many(
            {name: turn[name] for name in ("text", "speaker", "session", "at")} for turn in turns
        )

    def recall(self, question):
        return [hit.id for hit in self.memory.recall(question, k=10)]


def evidence_found(system, questions, keys):
    """The mean share of a question's evidence among ten hits, each recall's time, and the hits."""
    system.recall("warm up")
    shares, times, hits = [], [], []
    for question in questions:
        started = time.perf_counter()
        hits.append(system.recall(question["question"]))
        times.append(time.perf_counter() - started)
        shares.append(statistics.mean(keys[name] in hits[-1] for name in question["evidence"]))
    return shares, times, hits


def p95(times):
    return float(np.percentile(times, 95)) * 1000


def accuracy(kind, folder, conversations, embedder):
    shares = []
    for number, talk in enumerate(conversations):
        system = kind(folder / f"{kind.__name__}-{bool(embedder)}-{number}", embedder)
        keys = dict(zip((turn["id"] for turn in talk["turns"]), system.load(talk["turns"]), strict=True))
        shares += evidence_found(system, talk["questions"], keys)[0]
    return statistics.mean(shares)


def fill(system, filler, turns, size):
    """Returns the keys of the real turns, which come first, as the oldest."""
    keys, more = (
        dict(zip((turn["id"] for turn in turns), system.load(turns), strict=True)),
        filler.turns(size - len(turns)),
    )
    while batch := list(itertools.islice(more, 10_000)):
        system.load(batch)
    return keys


def in_fresh_process(folder, questions, keys):
    started, system = (
        time.perf_counter(),
        Ours(folder, type("Real", (), {"name": "filler", "embed": mini_lm().embed})()),
    )
    system.recall("the first")
    opening = time.perf_counter() - started
    shares, times, hits = evidence_found(system, questions, keys)
    peak = next(line for line in Path("/proc/self/status").read_text().split("\n") if line.startswith("VmHWM"))
    ranking.CANDIDATES *= 50
    wide = evidence_found(system, questions[::4], keys)
    kept = statistics.mean(len({*ours} & {*best}) / 10 for ours, best in zip(hits[::4], wide[2], strict=True))
    loss = statistics.mean(wide[0]) - statistics.mean(shares[::4])
    return p95(times), statistics.mean(shares), kept, loss, int(peak.split()[1]) / 1024, opening


def run(folder, options):
    if not options.conversations:
        print("memory is skipped: it needs --conversations")
        return
    from bench.memory_peers import LangGraph, Mem0

    conversations, real = json.loads(options.conversations.read_text()), mini_lm()
    ours, *theirs = (accuracy(kind, folder, conversations, real) for kind in (Ours, Mem0, LangGraph))
    yield Row("recall@10, against mem0", ours, theirs[0], ours / theirs[0], ">= 0.83", ours >= 0.83)
    yield Row("recall@10, against LangGraph", ours, theirs[1], ours / theirs[1])
    yield Row("recall@10 with no embedder", accuracy(Ours, folder, conversations, None))

    turns = [
        turn | {"id": f"{n} {turn['id']}", "session": f"{n} {turn['session']}"}
        for n, talk in enumerate(conversations)
        for turn in talk["turns"]
    ]
    questions = [
        question | {"evidence": [f"{n} {name}" for name in question["evidence"]]}
        for n, talk in enumerate(conversations)
        for question in talk["questions"]
    ]
    started = time.perf_counter()
    with nova.Memory.open(folder / "adds") as memory:
        for turn in turns:
            memory.add(turn["text"], speaker=turn["speaker"], session=turn["session"], at=turn["at"])
    rate = len(turns) / (time.perf_counter() - started)
    assert nova.Memory.open(folder / "adds").stats()["to_embed"] == 0
    yield Row("adds a second, one by one, with embedding", rate, target=">= 200", met=rate >= 200)

    filler = Filler(turns)
    for size in options.sizes:
        with contextlib.closing((system := Ours(folder / f"ours-{size}", filler)).memory):
            keys = fill(system, filler, turns, size)
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            slow, share, kept, loss, megabytes, opening = pool.submit(
                in_fresh_process, folder / f"ours-{size}", questions, keys
            ).result()
        yield at_most(f"{size:,}: recall p95, ms", slow, TARGET_MS.get(size, 100))
        yield Row(f"{size:,}: recall@10 among the filler", share)
        yield Row(f"{size:,}: hits shared with a search 50 times as wide", kept)
        yield Row(f"{size:,}: recall@10 lost against that search", loss)
        yield at_most(f"{size:,}: peak RAM, MB", megabytes, 1000)
        yield Row(f"{size:,}: opening and first recall, s", opening)
        peers = {}
        for kind in (Mem0, LangGraph) if size <= PEER_SIZES else ():
            keys = fill(system := kind(folder / f"{kind.__name__}-{size}", filler), filler, turns, size)
            peers[kind.__name__] = p95(evidence_found(system, questions[:: len(questions) // PEER_QUERIES], keys)[1])
            yield Row(f"{size:,}: recall p95 of {kind.__name__}, ms", peers[kind.__name__])
        if peers:
            yield faster(f"{size:,}: recall p95", slow, peers, 4)
