"""Values with declared types. One comes back from the journal equal and of the same type, or is refused."""

import dataclasses
import functools
import inspect
import typing
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from typing_extensions import TypeAliasType

from nova_actors.journal.columnar import is_columnar
from nova_actors.journal.records import Json
from nova_actors.journal.values import Unstorable, Values

# Stored data uses field names, and is plain even where the declared type is strict.
AS_STORED: dict[str, Any] = {"by_name": True, "by_alias": False, "strict": False}


def new_adapter(annotation: Any) -> TypeAdapter[Any]:
    # Behind an alias, since pydantic takes no configuration for a bare dataclass.
    alias: Any = TypeAliasType
    return TypeAdapter(alias("Value", annotation), config=ConfigDict(arbitrary_types_allowed=True))


adapter: Callable[[Any], TypeAdapter[Any]] = functools.lru_cache(maxsize=1024)(new_adapter)


def returned_by(function: Callable[..., Any]) -> Any:
    """The function's declared return type, if it has one that can be resolved."""
    try:
        return typing.get_type_hints(function).get("return", Any) if inspect.isroutine(function) else Any
    except NameError:
        return Any


def dump(values: Values, value: Any, declared: TypeAdapter[Any]) -> Json:
    stored = values.encode(value)
    if not same(value, back := load(values, stored, declared)):
        raise Unstorable(f"{value!r:.80} would come back from the journal as {back!r:.80}. Declare its exact type")
    return stored


def load(values: Values, stored: Json, declared: TypeAdapter[Any]) -> Any:
    return declared.validate_python(values.decode(stored), **AS_STORED)


def same(one: Any, other: Any) -> bool:
    """Equal, and of the same type all the way down."""
    if one is other:
        return True
    if type(one) is not type(other):
        return type(one) is int and type(other) is float and one == other  # as in `seconds: float = 0`
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(same, one, other))
    if isinstance(one, dict):
        return same(list(one.items()), list(other.items()))
    if isinstance(one, set | frozenset):
        return one == other and {(type(item), item) for item in one} == {(type(item), item) for item in other}
    if isinstance(one, BaseModel):
        return same(dict(one), dict(other)) and same(one.__pydantic_private__, other.__pydantic_private__)
    if dataclasses.is_dataclass(one):
        return all(same(getattr(one, f.name), getattr(other, f.name)) for f in dataclasses.fields(one))
    return is_columnar(one) or bool(one == other or (one != one and other != other))


def explain(error: BaseException) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    problems = ((".".join(map(str, problem["loc"])), problem["msg"]) for problem in error.errors()[:3])
    return "; ".join(f"{place}: {message}" if place else message for place, message in problems)
