"""What a model's tokens cost. Money is counted in whole billionths of a US dollar, rounded up."""

import math
from dataclasses import dataclass
from decimal import Decimal

from nova_actors.models.calls import Usage
from nova_actors.models.spec import ModelSpec

NANO = 10**9


def to_nanos(dollars: float | None) -> int | None:
    return None if dollars is None else int(Decimal(str(dollars)) * NANO)


def format_cost(nanos: int) -> str:
    return f"${nanos / NANO:,.2f}" if nanos >= NANO or not nanos % (NANO // 100) else f"${nanos / NANO:.4g}"


@dataclass(frozen=True)
class Price:
    """The most that a token can cost, in billionths of a dollar."""

    input: float
    output: float
    listed: tuple[str, str] | None = None
    """The provider and model in the price list, which knows about cache discounts and tiers."""
    surcharge: float = 0
    """What a token that is written to the provider's cache costs on top."""

    def bound(self, input: int, output: int) -> int:
        return math.ceil(input * (self.input + self.surcharge) + output * self.output)

    def of(self, usage: Usage) -> int:
        if self.listed:
            return math.ceil(_listed_cost(*self.listed, usage))
        return math.ceil(usage.input * self.input + usage.cache_write * self.surcharge + usage.output * self.output)


def list_price(model: ModelSpec) -> Price | None:
    """From genai-prices' own copy of the providers' lists. Nothing is fetched."""
    if model.provider in ("local", "scripted") or (model.provider == "ollama" and not model.name.endswith("cloud")):
        return Price(0, 0)
    many = 10**7  # past every tier
    try:
        read, written, both = (
            float(_listed_cost(model.provider, model.name, usage)) / many
            for usage in (Usage(many, 0), Usage(many, 0, cache_write=many), Usage(many, many))
        )
    except LookupError:
        return None
    return Price(max(read, written), both - read, (model.provider, model.name))


def _listed_cost(provider: str, name: str, usage: Usage) -> Decimal:
    import genai_prices

    counted = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    return genai_prices.calc_price(counted, name, provider_id=provider).total_price * NANO
