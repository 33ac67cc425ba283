"""What a question declares. It imports no engine, so that `calo --help` is instant."""

from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from calo_core.base.progress import Progress, silent

if TYPE_CHECKING:
    from calo_core.figures.answer import Answer


@dataclass(frozen=True)
class Option:
    """A keyword of the question, an option of its command and, with a `label`, a control."""

    name: str
    kind: Any
    """Its type. It is None, or False, unless the user gives it."""
    placeholder: str | None
    help: str
    label: str = ""
    unset: str = ""
    """What holds without it."""
    folded: bool = False
    """Whether a page folds it away."""
    free: bool = False
    """Whether a page can change it and keep the computed result."""


@dataclass(frozen=True)
class Question:
    """The module `answer` of its folder has two functions, and may have two more.

    `compute(data, graph, progress=, **options)` does the work, perhaps in another process.
    `answer(result, data, graph, **options)` makes an `Answer` of it.
    `check(data, **options)` refuses a slip before the graph is sought.
    `offers(data, graph)` gives, by option, a function from the earlier options to its control's
    `options`, `default` or `label`. With `of`, the control keeps a value for each such thing. With
    `whole`, the members of a list that were not chosen follow the others.
    """

    folder: str
    name: str
    """In `calo report --add` and in stored choices."""
    title: str
    about: str
    """The command's help."""
    options: tuple[Option, ...] = ()
    command: str = ""
    """Where that is not its name."""
    runs: int = 1
    """Its cost, in graphs."""
    page: str = ""
    """ "graph" for a tab there, or "effects". Without it, a page places the answer itself."""
    needs_graph: bool = True
    """One that needs none may get None."""
    takes_knowledge: bool = False
    """Whether what the user knows is one of its options."""
    every_step: bool = False
    """Whether it reads the data whole, whatever steps and adjustments were chosen for the graph."""
    as_report: bool = False
    """Whether a command writes its first table and a report, and not its main figure."""
    formats: tuple[str, ...] = ("csv", "html", "zip")
    """What its command writes, besides images."""

    @property
    def module(self) -> ModuleType:
        return import_module(f"{self.folder}.answer")

    def compute(self, data: Any, graph: Any, progress: Progress = silent, **options: Any) -> Any:
        return self.module.compute(data, graph, progress=progress, **options)

    def answer(self, result: Any, data: Any, graph: Any, **options: Any) -> "Answer":
        return replace(self.module.answer(result, data, graph, **options), heading=self.title)

    def ask(self, data: Any, graph: Any, progress: Progress = silent, **options: Any) -> "Answer":
        return self.answer(self.compute(data, graph, progress, **options), data, graph, **options)
