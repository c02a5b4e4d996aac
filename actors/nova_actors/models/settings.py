"""Which models a project uses, and what it may spend on them."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt

from nova_actors.errors import ModelUnavailable, UsageError
from nova_actors.models.servers import Name, RemoteAgent, ToolServer
from nova_actors.models.spec import ModelSpec

ModelClass = Literal["fast", "standard", "strong"]
ApprovalClass = Literal["forbidden", "human", "architect", "product", "quality", "automatic"]
CLASSES: tuple[ModelClass, ...] = ("fast", "standard", "strong")


def _checked(text: str) -> str:
    try:
        return str(ModelSpec.parse(text))
    except UsageError as error:
        raise ValueError(str(error).removesuffix(".")) from None


def _listed(value: Any) -> Any:
    return [part for part in value.split(",") if part.strip()] if isinstance(value, str) else value


STRICTNESS = {"automatic": 0, "architect": 1, "product": 1, "quality": 1, "human": 2, "forbidden": 3}
GUARDED: dict[str, ApprovalClass] = dict.fromkeys(("dependencies", "migrations", "ci", "settings"), "human")


def _with_defaults(approvals: dict[str, ApprovalClass]) -> dict[str, ApprovalClass]:
    return GUARDED | {(name.lower() if name.lower() in GUARDED else name): to for name, to in approvals.items()}


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _dollars(value: Any) -> Any:
    return value.strip().removeprefix("$") if isinstance(value, str) else value


Spec = Annotated[str, BeforeValidator(str), AfterValidator(_checked)]
Specs = Annotated[tuple[Spec, ...], BeforeValidator(_listed)]
Dollars = Annotated[float, BeforeValidator(_dollars), Field(gt=0, lt=1e9)]
PerMillion = Annotated[float, BeforeValidator(_dollars), Field(ge=0, lt=1e6)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Rates(Table):
    requests_per_minute: PositiveInt | None = None
    tokens_per_minute: PositiveInt | None = None


class Prices(Table):
    """US dollars for a million tokens."""

    input: PerMillion
    output: PerMillion


class ModelSettings(Table):
    model: Spec | None = None
    fast: Specs = ()
    standard: Specs = ()
    strong: Specs = ()
    fallbacks: Specs = ()
    prompted_tools: Specs = ()
    """Models whose server ignores tools, so that they have to be described in the prompt."""

    budget: PositiveInt = 400_000
    max_cost: Dollars | None = None
    daily_tokens: PositiveInt | None = None
    daily_cost: Dollars | None = None
    monthly_tokens: PositiveInt | None = None
    monthly_cost: Dollars | None = None
    prices: dict[Spec, Prices] = {}
    limits: dict[Literal["openai", "anthropic", "ollama", "local", "scripted"], Rates] = {}

    tries: int = Field(default=4, ge=1, le=20)
    backoff: float = Field(default=0.5, gt=0, le=60)
    block_real_models: bool = False
    gateways: int = Field(default=1, ge=1, le=64)

    approvals: Annotated[
        dict[str, Annotated[ApprovalClass, BeforeValidator(_lower)]], AfterValidator(_with_defaults)
    ] = GUARDED
    on_alert: Literal["escalate", "pause"] = "escalate"

    mcp: dict[Name, ToolServer] = {}
    a2a: dict[Name, RemoteAgent] = {}

    @property
    def default_model(self) -> str:
        return self.model or (*self.standard, *self.strong, *self.fast, "local")[0]

    def rates_of(self, model: ModelSpec) -> Rates | None:
        return next((rates for provider, rates in self.limits.items() if provider == model.provider), None)

    def check_allowed(self, model: ModelSpec) -> None:
        if self.block_real_models and model.provider != "scripted":
            raise ModelUnavailable(f"{model} is a real model, and block_real_models is on. Use a ScriptedModel.")
