"""The form of a suite, and reading one with its cases."""

import csv
import io
import itertools
import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError, model_validator

from nova_actors.errors import UsageError, why_unreadable
from nova_actors.journal.types import explain
from nova_memory.transfer import table
from nova_ray.flowfile.document import read_document
from nova_ray.flowfile.expressions import check_template

MAX_TRIALS, MAX_BYTES = 100_000, 256 * 1024**2
GOLDEN = ".golden.jsonl"

Case = dict[str, JsonValue]
"""With an `id`, an `input`, and whatever else its prompt and scorers use."""


def _lower_keys(value: Any) -> Any:
    return {str(key).strip().lower(): item for key, item in value.items()} if isinstance(value, dict) else value


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    _in_any_case = model_validator(mode="before")(_lower_keys)


class Target(Part):
    agent: str | None = None
    system: str | None = None
    prompt: str = "{{ input }}"
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int = Field(default=1024, gt=0)
    workflow: str | None = None
    output: str | None = None
    """The field of a workflow's state that is scored. By default, all of it as JSON."""
    build: bool = False
    plan: bool = False

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if sum(map(bool, (self.agent or self.system, self.workflow, self.build))) > 1:
            raise ValueError("give one of agent, system, workflow and build")
        return self


class Scorer(Part):
    exact: bool = False
    pattern: str | None = None
    json_schema: dict[str, JsonValue] | None = Field(default=None, alias="schema")
    tests: Literal[True] | str | None = None
    judge: str | None = None
    function: str | None = None
    model_config = ConfigDict(populate_by_name=True)

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        import jsonschema

        if sum(value not in (None, False) for value in vars(self).values()) != 1:
            raise ValueError("give one of exact, pattern, schema, tests, judge and function")
        try:
            re.compile(re.sub(r"\{\{.+?\}\}", "x", self.pattern or ""))
            jsonschema.Draft202012Validator.check_schema(self.json_schema or {})
        except (re.error, jsonschema.SchemaError) as error:
            raise ValueError(str(error).partition("\n")[0]) from None
        return self


class Gates(Part):
    """The last three are means for one try of one case, without its scoring."""

    score: float | None = Field(default=None, ge=0, le=1)
    tokens: float | None = Field(default=None, gt=0)
    cost: float | None = Field(default=None, gt=0)
    seconds: float | None = Field(default=None, gt=0)


class Suite(Part):
    version: Literal[1, "1"] = 1
    target: Target = Target()
    cases: list[Annotated[Case, BeforeValidator(_lower_keys)]] = []
    scorers: list[Annotated[Scorer, BeforeValidator(lambda s: {s: True} if isinstance(s, str) else s)]] = Field(
        default=[Scorer(exact=True)]
    )
    repeats: int = Field(default=3, ge=1, le=100)
    gates: Gates = Gates()
    model: str | None = None


def read_suite(path: Path, *, may_be_empty: bool = False) -> Suite:
    """A JSONL or CSV file is a suite of cases alone. The golden set beside a suite is part of it."""
    given = (
        {"cases": path.name} if path.suffix.lower() in (".jsonl", ".csv", ".tsv") else _lower_keys(read_document(path))
    )
    if not isinstance(given, dict):
        raise UsageError(f"{path} is not a suite. It needs a target, cases and scorers.")
    cases = (
        read_cases(path.parent / given["cases"]) if isinstance(given.get("cases"), str) else given.get("cases") or []
    )
    if (golden := path.with_suffix(GOLDEN)).exists() and isinstance(cases, list):
        cases = cases + read_cases(golden)
    if isinstance(target := _lower_keys(given.get("target")), dict) and target.get("build"):
        given.setdefault("scorers", [])
    try:
        suite = Suite.model_validate(given | {"cases": cases})
    except ValidationError as error:
        raise UsageError(f"{path} is not a valid suite: {explain(error)}.") from None
    if not may_be_empty:
        _check(path, suite)
    return suite


def read_cases(path: Path) -> Any:
    try:
        if path.suffix.lower() not in (".jsonl", ".csv", ".tsv"):
            return read_document(path)
        if path.stat().st_size > MAX_BYTES or "\0" in (text := path.read_text("utf-8-sig")):
            raise ValueError("it is larger than 256 MiB, or not UTF-8")
        lines = (_line(number, line) for number, line in enumerate(io.StringIO(text), 1) if line.strip())
        rows = lines if path.suffix.lower() == ".jsonl" else (row for _, row in table(text, "input"))
        if len(cases := [*itertools.islice(rows, MAX_TRIALS + 1)]) > MAX_TRIALS:
            raise ValueError(f"it has more than {MAX_TRIALS:,} cases. Split it")
        return cases
    except (OSError, ValueError, RecursionError, csv.Error) as error:
        raise UsageError(f"Cannot read {path}: {why_unreadable(error)}.") from None


def _line(number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        raise ValueError(f"line {number} is not JSON") from None


def _check(path: Path, suite: Suite) -> None:
    if not 0 < len(suite.cases) * suite.repeats <= MAX_TRIALS:
        raise UsageError(
            f"{path} has {len(suite.cases):,} cases. Give one or more, for up to {MAX_TRIALS:,} tries in all."
        )
    if not (suite.scorers or suite.target.build):
        raise UsageError(f"{path} has no scorer, so every case would pass.")
    needed = {"input", *["expected"] * any(s.exact for s in suite.scorers), *["project"] * suite.target.build}
    needed |= {"tests"} if any(scorer.tests is True for scorer in suite.scorers) else set()
    templates = [suite.target.prompt, *(text for s in suite.scorers for text in (s.pattern, s.judge) if text)]
    seen, checked = set[str](), set[frozenset[str]]()
    for number, case in enumerate(suite.cases, 1):
        if (name := str(case.get("id") or number)) in seen or not needed <= case.keys():
            problem = "has an id that another has" if name in seen else f"has no {min(needed - case.keys())!r}"
            raise UsageError(f"In {path}, case {name} {problem}.")
        seen.add(name)
        case["id"] = name
        if frozenset(case) not in checked:
            checked.add(frozenset(case))
            for template in templates:
                check_template(template, case)
