"""One try at one model, over the OpenAI chat protocol. Only the gateway imports this."""

import json

from openai import AsyncOpenAI
from pydantic_ai import exceptions as api
from pydantic_ai.direct import model_request
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    UserPromptPart,
)
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings

from nova_actors.errors import ModelError, ModelUnavailable
from nova_actors.models.calls import FREE, Answer, Reply, Request, Usage
from nova_actors.models.spec import OPENAI_URL

TIMEOUT_SECONDS = 600


class Provider:
    def __init__(self, label: str, name: str, url: str, key: str, *, local: bool) -> None:
        self._label, self._key, self._local = label, key, local
        # The SDK's own retries would spend outside the ledger.
        client = AsyncOpenAI(base_url=url, api_key=key or "none", max_retries=0, timeout=TIMEOUT_SECONDS)
        provider = OpenAIProvider(openai_client=client)
        # OpenAI's reasoning models refuse `max_tokens`, while some other servers ignore its newer name.
        reasons = (provider.model_profile(name) or {}).get("openai_supports_reasoning", False)
        profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=url == OPENAI_URL or bool(reasons))
        self._model = OpenAIChatModel(name, provider=provider, profile=profile)

    async def send(self, request: Request) -> Answer:
        settings = ModelSettings(max_tokens=request.max_tokens)
        if request.temperature is not None:
            settings["temperature"] = request.temperature
        if request.stop:
            settings["stop_sequences"] = list(request.stop)
        if request.choices and self._local:
            literals = (json.dumps(choice, ensure_ascii=False) for choice in request.choices)
            settings["extra_body"] = {"grammar": f"root ::= {' | '.join(literals)}"}
        try:
            response = await model_request(self._model, _messages(request), model_settings=settings, instrument=False)
        except api.AgentRunError as error:
            return self._failure(error)
        text, usage = response.text or "", response.usage
        return Answer(
            Usage(usage.input_tokens, usage.output_tokens) if usage.input_tokens else None,
            Reply(
                text if text.startswith(request.prefill) else request.prefill + text,
                complete=response.finish_reason not in ("length", "content_filter", "error"),
            ),
        )

    def _failure(self, error: api.AgentRunError) -> Answer:
        said = str(getattr(error, "body", None) or error.message)
        said = (said.replace(self._key, "[key]") if self._key else said)[:400]
        wait = getattr(error, "retry_after", None) or 0

        def unavailable(remedy: str) -> ModelUnavailable:
            return ModelUnavailable(f"The model {self._label} is not available: {said} {remedy}")

        failed = ModelError(f"The call to {self._label} failed: {said}")
        match error:
            case api.ModelAuthenticationError():
                # Not the provider's words: they often quote a part of the key.
                return Answer(FREE, error=ModelUnavailable(f"{self._label} refused the API key. Check the key."))
            case api.ModelNotFoundError():
                return Answer(FREE, error=unavailable("Check its name and the server's URL."))
            case api.ModelQuotaExceededError():
                return Answer(FREE, error=unavailable("Add credit at the provider."))
            case api.ModelRequestRejectedError():
                return Answer(FREE, error=failed)
            case api.ModelConnectionError(phase="connect" | "pool"):
                return Answer(FREE, error=unavailable("Check that its server is running."), retry_after=0)
            case api.ModelRateLimitError() | api.ModelUnavailableError():
                return Answer(FREE, error=failed, retry_after=wait)
        return Answer(None, error=failed, retry_after=wait)


def _messages(request: Request) -> list[ModelMessage]:
    system = [SystemPromptPart(request.system)] if request.system else []
    asked = ModelRequest([*system, UserPromptPart(request.prompt)])
    return [asked, ModelResponse([TextPart(request.prefill)])] if request.prefill else [asked]
