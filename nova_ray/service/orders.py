"""What can be asked for, as plain data. Every interface starts its runs with one of these."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from nova_actors.errors import UsageError
from nova_actors.journal.store import Store
from nova_actors.journal.types import adapter, explain
from nova_ray.launch import Flags, Launch, ours
from nova_ray.report import CHAT, DEBATE, DESIGN
from nova_ray.service.resuming import resumption
from nova_ray.settings import load_settings
from nova_ray.talk import DEBATERS, JUDGE, Turn

MAX_DESIGN_CHARS = 4000


class Spending(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str | None = Field(default=None, max_length=1000)
    budget: int | None = Field(default=None, gt=0, lt=2**62, description="The run's total, in tokens.")
    max_cost: float | None = Field(default=None, description="The same in US dollars.")

    @property
    def flags(self) -> Flags:
        return Flags(self.model, self.budget, self.max_cost)


class InProject(Spending):
    project: str = Field(default="", description="Its folder. By default, the first that the server was given.")


class BuildOrder(InProject):
    kind: Literal["build"] = "build"
    request: str
    test: str | None = None
    setup: str | None = None
    attempts: int | None = None
    target: list[str] = []
    timeout: float | None = None
    tier: str | None = None
    evidence: str | None = None
    plan: bool = True
    yes: bool = Field(default=False, description="Approves the plan and the shipping, and no other gate.")

    def launch(self, **typed: Any) -> Launch:
        from nova_ray.build.git import Project
        from nova_ray.cascade import service

        project = Project.find(Path(self.project))
        typed |= self.model_dump(include={"test", "model", "attempts", "budget", "timeout", "tier", "setup"})
        settings = load_settings(project.folder, **typed)
        options = {"only": self.target, "planned": self.plan, "yes": self.yes, "evidence": self.evidence}
        return service.launch_of(
            service.new_build(self.request, project, settings, typed, **options), settings, self.flags
        )


class RevisionOrder(Spending):
    kind: Literal["revision"] = "revision"
    run: str
    feedback: str
    yes: bool = False

    def launch(self, **typed: Any) -> Launch:
        from nova_ray.cascade import service

        build = service.revision(earlier := Store().find(self.run), self.feedback, yes=self.yes)
        was = Store().load(earlier).settings
        flags = Flags(self.model or (was["model"] if was["pinned"] else None), self.budget, self.max_cost)
        address = typed.get("address") or was.get("labels", {}).get("address")
        return service.launch_of(build, load_settings(build.project.folder, address=address), flags)


class DebateOrder(InProject):
    kind: Literal["debate"] = "debate"
    question: str
    options: list[str] = []
    agents: list[str] = DEBATERS
    weights: dict[str, float] = {}
    rule: str | None = None
    rounds: int = 2
    judge: str | None = None

    def launch(self, **typed: Any) -> Launch:
        from nova_ray import debates

        names = [name.upper() for name in self.agents]
        state = debates.Question(
            **self.model_dump(include={"project", "options", "weights", "rounds"}),
            question=self.question.encode(errors="replace").decode(),
            agents=names,
            rule=self.rule or ("weighted" if self.weights else "majority"),
            judge=self.judge or (None if JUDGE in names else JUDGE),
        )
        (meeting := state.meeting()).check()
        project, levels = Path(self.project), {agent.name: agent.level for agent in meeting.agents}
        return Launch(
            lambda: ours(DEBATE), state, project, load_settings(project, **typed), self.flags, lambda _: levels
        )


class DesignOrder(InProject):
    kind: Literal["design"] = "design"
    request: str
    out: str = Field(description="A new or empty folder, from the project's.")
    yes: bool = Field(default=False, description="Takes the best-scoring layouts without asking.")
    install: bool = Field(default=True, description="Whether to fetch the app's packages, build it and check it.")

    def launch(self, **typed: Any) -> Launch:
        from nova_ray.agents import agent_named, load_agents
        from nova_ray.design import delivery, taste, workflow

        project, request = Path(self.project), self.request.encode(errors="replace").decode().strip()
        if not any(map(str.isalnum, request)):
            raise UsageError('The prompt is empty. Say what to design, as in "calm fitness dashboard".')
        if len(request) > MAX_DESIGN_CHARS:
            raise UsageError(f"The prompt has {len(request):,} characters. Give at most {MAX_DESIGN_CHARS:,}.")
        delivery.check_empty(out := project / self.out)
        lead = agent_named(load_agents(project), taste.LEAD)
        job = workflow.Job(request=request, out=str(out), lead=lead, yes=self.yes, install=self.install)
        return Launch(lambda: ours(DESIGN), job, project, load_settings(project, **typed), self.flags, lambda _: {})


class ChatOrder(InProject):
    kind: Literal["chat"] = "chat"
    to: str = Field(default="MARS", description="An agent's name, 'debate' or 'swarm'.")
    turns: list[Turn] = Field(min_length=1)
    system: str = ""
    max_tokens: int = Field(default=4096, gt=0, le=1_000_000)
    temperature: float | None = Field(default=None, ge=0, le=2)

    def launch(self, **typed: Any) -> Launch:
        from nova_ray import chat

        if self.turns[-1].role != "user" or not self.turns[-1].text.strip():
            raise UsageError("The last message must be the user's, and hold text.")
        state, project = chat.Chat(**self.model_dump(include=set(chat.Chat.model_fields))), Path(self.project)
        state.speakers()
        return Launch(lambda: ours(CHAT), state, project, load_settings(project, **typed), self.flags, lambda _: {})


class WorkflowOrder(InProject):
    kind: Literal["workflow"] = "workflow"
    file: str = Field(description="YAML, JSON or Python, from the project's folder.")
    workflow: str | None = Field(default=None, description="Which one, if the file has several.")
    input: dict[str, JsonValue] = {}
    typed: dict[str, str] = Field(default={}, description="Fields as typed: JSON, unless the field holds text.")

    @property
    def is_program(self) -> bool:
        return self.file.lower().endswith(".py")

    def launch(self, **typed: Any) -> Launch:
        from nova_ray.flowfile.loader import load_workflow, typed_values

        project = Path(self.project)
        fields = (flow := load_workflow(project / self.file, self.workflow)).state.model_fields
        state = self.input | typed_values(self.typed, {name for name in fields if fields[name].annotation is str})
        if unknown := state.keys() - fields.keys():
            raise UsageError(f"The state has no field {min(unknown)!r}. It has {', '.join(fields) or 'none'}.")
        return Launch(lambda: flow, state, project, load_settings(project, **typed), self.flags)


class EvalOrder(InProject):
    kind: Literal["eval"] = "eval"
    file: str = Field(description="A suite, from the project's folder.")
    repeats: int | None = Field(default=None, ge=1, le=100)
    variants: list[str] | None = Field(
        default=None, description="Tunes the prompt. With none listed, the model writes some."
    )
    is_program: ClassVar = True  # a suite can name Python files

    def launch(self, **typed: Any) -> Launch:
        from nova_ray.evals import service

        settings = load_settings(project := Path(self.project), **typed)
        return service.launch(project / self.file, project, settings, self.flags, self.repeats, self.variants)


Order = Annotated[
    BuildOrder | EvalOrder | RevisionOrder | DebateOrder | DesignOrder | ChatOrder | WorkflowOrder,
    Field(discriminator="kind"),
]


class Errand(BaseModel):
    """One run to start, or with no `order` to resume, as it is handed to another process."""

    run_id: str
    order: Order | None = None
    flags: Flags = Flags()
    typed: dict[str, str | None] = {}
    """The settings that only a command line can give."""
    labels: dict[str, str] = {}

    @classmethod
    def read(cls, given: object) -> "Errand":
        try:
            errand: Errand = adapter(cls).validate_python(given)
        except ValidationError as error:
            raise UsageError(f"Bad option: {explain(error)}.") from None
        return errand

    def launch(self) -> Launch | None:
        if not self.order:
            return resumption(self.run_id, self.flags, self.typed.get("address"))
        (launch := self.order.launch(**self.typed)).labels.update(self.labels)
        return launch
