"""The same work on LangGraph and on DBOS, each with SQLite in WAL mode and a sync for every commit."""

import asyncio
import functools
import operator
import os
import sqlite3
import time
import uuid
from typing import Annotated, TypedDict

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")

from dbos import DBOS, SetWorkflowID
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send


def extend(items, writes):
    return items + [item for write in writes for item in write]


class Chain(TypedDict):
    i: int


class Notes(Chain):
    # Its default, a snapshot every 100 updates, takes more room and no less time on this work.
    notes: Annotated[list[str], DeltaChannel(extend, snapshot_frequency=1000)]


class Fan(TypedDict):
    done: Annotated[list[int], operator.add]


def disk_bytes(database):
    with sqlite3.connect(database) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return database.stat().st_size


class LangGraph:
    def __init__(self, folder):
        self.database = folder / "langgraph.db"
        self.saver = SqliteSaver(sqlite3.connect(self.database, check_same_thread=False))
        self.saver.setup()

    def _loop(self, state, bump, steps):
        graph = StateGraph(state).add_node("bump", bump).add_edge(START, "bump")
        graph.add_conditional_edges("bump", lambda state: "bump" if state["i"] < steps else END)
        app = graph.compile(checkpointer=self.saver)
        config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": steps + 10}
        assert app.invoke({"i": 0}, config, durability="sync")["i"] == steps
        return app, config

    def chain(self, steps):
        return self._loop(Chain, lambda state: {"i": state["i"] + 1}, steps)

    def append(self, texts):
        self._loop(Notes, lambda state: {"i": state["i"] + 1, "notes": [texts[state["i"]]]}, len(texts))

    def fan_out(self, count):
        async def wait(item):
            await asyncio.sleep(0.1)
            return {"done": [item["n"]]}

        async def run():
            graph = StateGraph(Fan).add_node("wait", wait)
            graph.add_conditional_edges(START, lambda _: [Send("wait", {"n": n}) for n in range(count)])
            async with AsyncSqliteSaver.from_conn_string(str(self.database)) as saver:
                config = {"configurable": {"thread_id": uuid.uuid4().hex}}
                return await graph.compile(checkpointer=saver).ainvoke({"done": []}, config, durability="sync")

        assert len(asyncio.run(run())["done"]) == count

    def forker(self):
        app, config = self.chain(1000)
        # Finding the checkpoint's id is not timed, though ours has to find its step.
        [at] = [found.config for found in app.get_state_history(config) if found.values.get("i") == 499]

        def fork():
            assert app.get_state(at).values["i"] == 499
            app.update_state(at, {"i": 0})

        return fork


@DBOS.step()
def step(value):
    return value


@DBOS.workflow()
def chain(steps):
    return functools.reduce(lambda i, _: step(i + 1), range(steps), 0)


TEXTS = []


@DBOS.workflow()
def append():
    return len([step(text) for text in TEXTS])


@DBOS.step()
async def wait(n):
    await asyncio.sleep(0.1)
    return n


@DBOS.workflow()
async def fan_out(count):
    return len(await asyncio.gather(*(wait(n) for n in range(count))))


class Dbos:
    def __init__(self, folder):
        self.database = folder / "dbos.db"
        sqlite3.connect(self.database).execute("PRAGMA journal_mode=WAL").connection.close()
        config = {"system_database_url": f"sqlite:///{self.database}", "log_level": "ERROR", "enable_otlp": False}
        DBOS(config={"name": "bench", **config})
        DBOS.launch()
        self.loop = asyncio.new_event_loop()  # DBOS keeps its thread pool on the first loop that it meets

    def chain(self, steps):
        assert chain(steps) == steps

    def append(self, texts):
        TEXTS[:] = texts
        assert append() == len(texts)

    def fan_out(self, count):
        assert self.loop.run_until_complete(fan_out(count)) == count

    def forker(self):
        with SetWorkflowID(name := f"parent-{time.time_ns()}"):
            chain(1000)
        # To a version that no worker runs, so that the forks do not start.
        return lambda: DBOS.fork_workflow(name, 500, application_version="idle")

    def close(self):
        DBOS.destroy()
