"""Each provider's protocol, structured output and tools, through the public API and real Ray."""

import asyncio
import json
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

import anthropic
import ollama
import openai
import pytest
from pydantic import BaseModel, Field, TypeAdapter

import nova_ray as nova
from nova_actors.models.local import weights
from nova_actors.models.output import Output
from nova_actors.models.spec import ModelSpec
from nova_actors.models.wire.openai import OpenAI
from nova_actors.models.wire.protocol import Draft
from tests.flows import asking, ledger_of, tallies, tally
from tests.mock_model import KEY, Failure, Text

TINY = weights.Checkpoint("SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac", 0.3)
each_provider = pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama"])
streamed_or_not = pytest.mark.parametrize("on_text", [None, len], ids=["whole", "streamed"])


class City(BaseModel):
    name: str
    people: int = Field(gt=0)


def weather(city: str, days: int = 1) -> dict:
    """The forecast for a city."""
    return {"sky": f"clear in {city}", "days": days}


def text_of(prompt="Hi", **options):
    async def ask(context):
        return (await context.ask(prompt, **options)).text

    return ask


def test_the_providers_own_clients_understand_the_mock(server):
    name = server.model(Text("héllo", calls=[("weather", {"city": "Oslo"})])).spec.partition(":")[2]
    ask = {"model": name, "messages": [{"role": "user", "content": "Hi"}]}
    with openai.OpenAI().chat.completions.stream(**ask, max_tokens=9, stream_options={"include_usage": True}) as stream:
        for reply in stream.get_final_completion(), openai.OpenAI().chat.completions.create(**ask, max_tokens=9):
            message = reply.choices[0].message
            assert (message.content, message.tool_calls[0].function.name, reply.usage.total_tokens) == (
                "héllo",
                "weather",
                10,
            )
    with anthropic.Anthropic().messages.stream(**ask, max_tokens=9) as stream:
        for reply in stream.get_final_message(), anthropic.Anthropic().messages.create(**ask, max_tokens=9):
            assert (reply.content[0].text, reply.content[1].input, reply.usage.output_tokens) == (
                "héllo",
                {"city": "Oslo"},
                2,
            )
    parts = list(ollama.Client(server.url).chat(**ask, stream=True, options={"num_predict": 9}))
    assert ("".join(part.message.content for part in parts), parts[-1].eval_count) == ("héllo", 2)


REQUEST_TYPES = {
    "openai": TypeAdapter(openai.types.chat.completion_create_params.CompletionCreateParamsBase),
    "anthropic": TypeAdapter(anthropic.types.message_create_params.MessageCreateParamsBase),
    "ollama": TypeAdapter(ollama._types.ChatRequest),
}


def exhaust(value):
    """The clients' types check their lists only as those are read."""
    for part in (
        value.values()
        if isinstance(value, dict)
        else ()
        if isinstance(value, str) or not hasattr(value, "__iter__")
        else value
    ):
        exhaust(part)


@each_provider
@streamed_or_not
def test_tools_and_typed_output_work_and_the_count_is_the_providers_own(runtime, server, provider, on_text):
    calls = [("weather", {"city": "Oslo"}), ("weather", {"town": "?"})]
    model = server.model(
        [Text(calls=calls), '{"name": "Oslo", "people": 0}', '{"name": "Oslø", "people": 7}'], provider
    )

    async def ask(context):
        return (await context.ask("Go", system="Be exact.", output=City, tools=[weather], on_text=on_text)).model_dump()

    run = asking(runtime, ask, model=model.spec)
    assert run.result().value == {"name": "Oslø", "people": 7}
    assert all(part in model.prompts[-1] for part in ("clear in Oslo", "bad arguments", "greater than 0"))
    ledger = ledger_of(runtime, run)
    assert ({"input": ledger.input, "output": ledger.output}, ledger.unconfirmed) == (model.tokens, 0)
    assert "The forecast for a city." in json.dumps(model.requests[0]["tools"])
    exhaust(REQUEST_TYPES[provider].validate_python(model.requests[-1]))


@each_provider
def test_streamed_text_arrives_and_a_cut_stream_is_retried_at_its_whole_reservation(runtime, server, provider):
    model = server.model([Text("never finished", broken=True), "whole reply"], provider)

    async def ask(context):
        seen = []
        return (await context.ask("Hi", on_text=seen.append, max_tokens=50)).text, seen[-1]

    run = asking(runtime, ask, model=model.spec)
    assert run.result().value == ("whole reply", "whole reply")
    assert ledger_of(runtime, run).unconfirmed > 50


@each_provider
@streamed_or_not
def test_a_reply_cut_short_is_an_error_and_one_without_usage_costs_its_reservation(runtime, server, provider, on_text):
    model = server.model(Text("Par", at_limit=True, usage=False), provider)
    run = asking(runtime, text_of(on_text=on_text), model=model.spec)
    with pytest.raises(nova.ReplyCut, match="token limit"):
        run.result()
    assert ledger_of(runtime, run).unconfirmed > 4096


def test_each_providers_traps_are_avoided(runtime, server):
    models = [server.model("ok", "anthropic"), server.model("ok", "ollama"), server.model("ok", name="gpt-5-mock")]
    for model in models:
        asking(runtime, text_of("word " * 20_000, temperature=0.5), model=model.spec).result()
    claude, llama, reasoner = (model.requests[0] for model in models)
    assert "temperature" not in claude
    assert (llama["truncate"], llama["options"]["num_ctx"] > 50_000, llama["options"]["num_predict"]) == (
        False,
        True,
        4096,
    )
    assert ("max_tokens" in reasoner, reasoner["max_completion_tokens"]) == (False, 4096)


def test_an_ollama_that_would_truncate_is_refused(runtime, server, monkeypatch):
    monkeypatch.setattr(server, "ollama_version", "0.9.1")
    with pytest.raises(nova.UsageError, match="Upgrade"):
        asking(runtime, text_of(), model=server.model("ok", "ollama").spec).result()


def test_a_feature_that_a_server_refuses_is_done_without(runtime, server):
    def answer(_):
        refused = {
            "max_tokens": "Unsupported. Use max_completion_tokens",
            "temperature": "temperature is not supported",
            "response_format": "No response_format",
        }
        reasons = [reason for field, reason in refused.items() if field in model.requests[-1]]
        return Failure(400, message=reasons[0]) if reasons else 'Sure!\n```json\n{"value": [1, 2]}\n```'

    model = server.model(answer)
    run = asking(runtime, lambda context: context.ask("List", output=list[int], temperature=0), model=model.spec)
    assert run.result().value == [1, 2]


def test_a_bad_value_is_an_error_and_switches_nothing_off(runtime, server):
    model = server.model([Failure(400, message="Invalid 'temperature': above the maximum"), "fine"])
    with pytest.raises(nova.ModelError, match="above the maximum"):
        asking(runtime, text_of(temperature=7), model=model.spec).result()
    asking(runtime, text_of(temperature=0), model=model.spec).result()
    assert model.requests[-1]["temperature"] == 0


def test_an_unfamiliar_ending_is_a_cut():
    draft = Draft()
    OpenAI("m", "", "").read({"choices": [{"message": {"content": "The answer is"}, "finish_reason": "abort"}]}, draft)
    assert "abort" in draft.cut


def test_concurrent_conversations_keep_their_own_tool_results_across_a_resume(runtime, server):
    async def ticket(_id: int = 0, **more) -> str:
        await asyncio.sleep(0.05)
        return f"ticket {uuid.uuid4()}"

    async def both(context):
        replies = await asyncio.gather(*(context.ask(word, tools=[ticket]) for word in ("slow", "fast")))
        await context.gate("Go on?", details=str([reply.text for reply in replies]))

    def answer(prompt):
        time.sleep(0.03 * (prompt == "slow"))
        return prompt if "ticket" in prompt else Text(calls=[("ticket", {"_id": 1})])

    model = server.model(answer)
    with pytest.raises(nova.RunPaused):
        asking(runtime, both, model=model.spec, run_id="tickets").result()
    runtime.runs.approve("tickets")
    asking(runtime, both, run_id="tickets").result()
    assert len(model.requests) == 4


def test_invalid_replies_stick_neither_in_the_cache_nor_in_a_resume(runtime, server):
    def ask(context):
        return context.ask("How many?", output=int, repeatable=True, system=None)

    run = asking(runtime, ask, model=server.model(["many"] * 3 + ['{"value": 3}']).spec)
    with pytest.raises(nova.BadOutput):
        run.result()
    assert asking(runtime, ask, run_id=run.id).result().value == 3
    with pytest.raises(nova.UsageError, match="max_tokens"):
        asking(runtime, text_of(max_tokens=0)).result()


def test_tools_work_on_a_model_without_them(runtime, server):
    def answer(prompt):
        if "tools" in model.requests[-1]:
            return Failure(400, message="tiny does not support tools")
        return (
            '{"answer": "Clear."}'
            if "clear in Oslo" in prompt
            else '{"tool": "weather", "arguments": {"city": "Oslo"}}'
        )

    model = server.model(answer, "ollama")
    assert asking(runtime, text_of(tools=[weather]), model=model.spec).result().value == "Clear."


def test_a_model_that_repeats_itself_is_stopped_and_a_resume_repeats_no_tool(runtime, server, tmp_path):
    def poke() -> str:
        return tally(tmp_path / "t")

    model = server.model(Text(calls=[("poke", {})]))
    for _ in range(2):
        with pytest.raises(nova.BadOutput, match="called poke 3 times alike"):
            asking(runtime, text_of(tools=[poke]), model=model.spec, run_id="looping").result()
    assert (len(model.requests), len(tallies(tmp_path / "t"))) == (6, 3)


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (Literal["agree", "disagree"], "Disagree.", "disagree"),
        (Literal["agree", "disagree"], "I do not agree", None),
        (int, "42", 42),
        (int, "<think>5?</think>```json\n3\n```", 3),
        (float, ".5", 0.5),
        (int, "Not 42", None),
        (list[str], '["a"]', ["a"]),
        (City, 'Either {"name": "A", "people": 1} or {"name": "B", "people": 2}', None),
        (City, '{"twin": {"name": "A", "people": 1}, "name": "B", ', None),
    ],
)
def test_an_answer_comes_from_a_parsed_field_or_the_whole_reply(kind, text, value):
    try:
        assert Output(kind).read(text) == value
    except ValueError:
        assert value is None


@pytest.mark.parametrize("answer", [Failure(400, message=f"bad {KEY}"), Failure(401, message=KEY[:-2]), Text(KEY)])
def test_a_key_that_a_provider_echoes_is_stored_nowhere(runtime, server, answer):
    run = asking(runtime, text_of(), model=server.model(answer).spec)
    try:
        shown = run.result().value
    except nova.ModelError as error:
        shown = str(error)
    stored = b"".join(path.read_bytes() for path in runtime.store.folder(run.id).iterdir())
    assert b"canary" not in stored + shown.encode()


def test_a_scripted_model_drives_tools_and_the_switch_blocks_real_ones(runtime, server, monkeypatch):
    settings = nova.ModelSettings()
    monkeypatch.setenv("NOVA_BLOCK_REAL_MODELS", "1")
    with nova.ScriptedModel([nova.ToolUse("weather", {"city": "Oslo"}), City(name="Oslo", people=1)]) as script:

        async def ask(context):
            return (await context.ask("Go", output=City, tools=[weather])).name

        assert asking(runtime, ask, model=script, settings=settings).result().value == "Oslo"
        assert script.prompts == ["Go", '{"sky":"clear in Oslo","days":1}']
        with pytest.raises(nova.ModelError, match="no replies left"):
            asking(runtime, ask, model=script).result()
    real = server.model("paid for")
    with pytest.raises(nova.UsageError, match="block_real_models"):
        asking(runtime, text_of(), model=real.spec, settings=settings).result()
    assert real.requests == []


def test_a_real_model_is_downloaded_converted_and_served(runtime):
    async def ask(context):
        seen = []
        said = await context.ask("What is the capital of France?", temperature=0, on_text=seen.append)
        answer = await context.ask("Is ice cold?", output=Literal["yes", "no"], temperature=0)
        with pytest.raises(nova.ModelError, match="context"):
            await context.ask("word " * 5000)
        return said.text, len(seen), answer

    run = asking(runtime, ask, model=f"local:{weights.ensure_weights(TINY)}")
    said, updates, answer = run.result().value
    assert ("Paris" in said, updates > 1, answer in ("yes", "no")) == (True, True, True)
    assert ledger_of(runtime, run).unconfirmed == 0


def test_a_gguf_on_the_hub_is_fetched_once(tmp_path, monkeypatch):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_response(200 if self.path == "/maker/tiny/resolve/main/q4/tiny.gguf" else 404)
            for name, value in {"ETag": '"1"', "X-Repo-Commit": "0" * 40, "Content-Length": "4"}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"GGUF")

    monkeypatch.setenv("NOVA_CACHE", str(tmp_path))
    spec = ModelSpec.parse("local:maker/tiny/q4/tiny.gguf")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")  # read on import
        fetch = f"from nova_actors.models.spec import ModelSpec; ModelSpec.parse({str(spec)!r}).file()"
        subprocess.run([sys.executable, "-c", fetch], check=True)
        hub.shutdown()
    assert spec.file().read_bytes() == b"GGUF"
    assert set(asked) == {"/maker/tiny/resolve/main/q4/tiny.gguf"}
