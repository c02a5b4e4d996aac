"""The form of a workflow file. `nova schema` publishes it as JSON Schema."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, PositiveFloat, PositiveInt

VERSION = 1


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _lower_type(node: Any) -> Any:
    return node | {"type": _lower(node["type"])} if isinstance(node, dict) and "type" in node else node


def _as_expression(value: Any) -> Any:
    return repr(value) if isinstance(value, bool | int | float) else value  # YAML reads `when: true` as data


Expression = Annotated[str, BeforeValidator(_as_expression), Field(description="An expression over the state")]
Template = Annotated[str, Field(description="Text in which each {{ expression }} is replaced by its value")]
Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]
Save = Annotated[Name | None, Field(description="The state field that receives the result")]
Ok = Annotated[Name | None, Field(description="A field that receives true or false. Without one, failure ends the run")]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class StateField(Part):
    type: Annotated[
        Literal["string", "integer", "number", "boolean", "list", "object", "any"], BeforeValidator(_lower)
    ] = "any"
    default: JsonValue = None
    required: bool = False
    reducer: Annotated[Literal["append", "merge"] | None, BeforeValidator(_lower)] = None


class Node(Part):
    start: bool = Field(False, description="Runs first. With none marked, the one that no edge leads to does")
    each: Expression | None = Field(None, description="Run once for each `item` of this list, in parallel")
    parallel: PositiveInt = 1000
    description: str = ""
    position: tuple[float, float] | None = Field(None, description="Where an editor draws the node")


class Action(Node):
    save: Save = None
    retries: int = Field(0, ge=0, le=100)
    timeout: PositiveFloat | None = None


class Prompted(Action):
    prompt: Template
    model: str | None = Field(None, description="A class (fast, standard, strong) or a spec")
    max_tokens: PositiveInt = 4096


class ModelNode(Prompted):
    """Asks the run's model."""

    type: Literal["model"]
    system: str = ""
    choices: list[str] = Field([], description="The reply must be exactly one of these")
    repeatable: bool = Field(False, description="A cached reply to the same prompt will do")


class AgentNode(Prompted):
    """Asks the model as an agent, on that agent's actor and within its budget."""

    type: Literal["agent"]
    agent: str
    choices: list[str] = Field([], description="The reply must be exactly one of these")
    repeatable: bool = Field(False, description="A cached reply to the same prompt will do")


class SandboxNode(Action):
    """Runs Python in a sandbox. Its result is what it prints."""

    type: Literal["sandbox"]
    code: str
    tier: Literal["auto", "wasi", "process", "gvisor", "vm"] = "auto"
    input: dict[Name, Expression] = Field({}, description="Variables for the code")
    ok: Ok = None


class SwarmNode(Prompted):
    """Makes several attempts, and keeps the first reply that `check` accepts."""

    type: Literal["swarm"]
    lead: str = "JUPITER"
    attempts: int = Field(4, ge=1, le=10_000)
    check: str = Field(description="Python for the sandbox that raises unless the variable `candidate` is good")
    input: dict[Name, Expression] = Field({}, description="More variables for the check")
    ok: Ok = None


class GateNode(Node):
    """Waits for a person. With `save`, they must give a value."""

    type: Literal["gate"]
    question: Template
    details: Template = ""
    save: Save = None
    comment: Annotated[Name | None, Field(description="The field that receives their comment")] = None
    ok: Ok = None


class WorkflowNode(Node):
    """Runs another workflow file."""

    type: Literal["workflow"]
    file: str = Field(description="A YAML or JSON file, relative to this one")
    input: dict[Name, Expression] = Field({}, description="Its fields, from this state")
    output: dict[Name, Expression] = Field({}, description="This state's fields, from its final state")


AnyNode = Annotated[
    ModelNode | AgentNode | SandboxNode | SwarmNode | GateNode | WorkflowNode,
    Field(discriminator="type"),
    BeforeValidator(_lower_type),
]


class Edge(Part):
    source: str = Field(alias="from")
    target: str = Field(alias="to")
    when: Expression | None = None
    otherwise: bool = Field(False, description="Taken if no conditional edge from the same node is")
    max_visits: PositiveInt | None = Field(None, description="Not taken once its target has run this often")


class WorkflowFile(Part):
    """A nova-ray workflow."""

    schema_: str | None = Field(None, alias="$schema")
    version: int = Field(VERSION, ge=1, le=VERSION)
    name: str
    description: str = ""
    max_steps: PositiveInt = 10_000
    state: dict[Name, StateField] = {}
    nodes: dict[str, AnyNode] = Field(min_length=1)
    edges: list[Edge] = []
