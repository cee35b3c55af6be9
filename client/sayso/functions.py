"""`@gated`: a function that runs only on an approval, with exactly the approved arguments."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypedDict, TypeVar, Unpack, cast, get_type_hints

from sayso import canonical, values
from sayso.actions import Brief
from sayso.blocks import Approval, Gate, names
from sayso.errors import AlreadyDone, BadInput
from sayso.text import shorten

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Template = str | Callable[..., str]
"""A format string over the function's arguments, or a function of those that it names."""


class Options(TypedDict, total=False):
    target: Template
    summary: Template
    brief: Brief | Mapping[str, Any] | Callable[..., Brief | Mapping[str, Any]]
    metadata: Mapping[str, Any]
    editable: Iterable[str]
    omit: Iterable[str]
    """Arguments that are not part of the action, such as a connection. `self` never is."""
    key: Template
    timeout: float
    expires_in: int


def gated(
    kind: str, *, step: Callable[[], str] | None = None, **options: Unpack[Options]
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Each call asks, waits, redeems, runs and reports. It raises unless approved.

    `step` names the step of a durable workflow that is making the call. When that step is replayed,
    the same call finds the same gate, and gets the recorded result in place of acting again."""
    if not isinstance(kind, str):
        raise TypeError('gated() needs a kind, as in @sayso.gated("payment").')
    if unknown := set(options) - set(Options.__annotations__):
        raise TypeError(f"gated() has no option `{min(unknown)}`.")

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        shape = _Shape(function, kind, step, options)

        @wraps(function)
        def blocking(*args: Any, **kwargs: Any) -> Any:
            call = _Call(shape, args, kwargs)
            try:
                with call.gate as approval:
                    return call.record(approval, call.make(approval))
            except AlreadyDone as done:
                return call.recall(done)

        @wraps(function)
        async def concurrent(*args: Any, **kwargs: Any) -> Any:
            call = _Call(shape, args, kwargs)
            try:
                async with call.gate as approval:
                    return call.record(approval, await call.make(approval))
            except AlreadyDone as done:
                return call.recall(done)

        wrapper = concurrent if inspect.iscoroutinefunction(function) else blocking
        return cast(Callable[Arguments, Result], wrapper)

    return decorate


class _Shape:
    """What holds for every call of one gated function."""

    def __init__(
        self,
        function: Callable[..., Any],
        kind: str,
        step: Callable[[], str] | None,
        options: Options,
    ) -> None:
        self.function, self.kind, self.step, self.options = function, kind, step, options
        self.name, self.signature = function.__qualname__, inspect.signature(function)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{self.name} is a generator, which would act after its gate closed.")
        parameters = self.signature.parameters
        self.rest = next((n for n, p in parameters.items() if p.kind is p.VAR_KEYWORD), None)
        self.editable, omit = names(options.get("editable", ())), names(options.get("omit", ()))
        if not self.rest and (unknown := {*self.editable, *omit} - set(parameters)):
            raise TypeError(f"{self.name} has no argument `{min(unknown)}`.")
        self.omit = {*omit, *(name for name in list(parameters)[:1] if name in ("self", "cls"))}

    def types(self) -> dict[str, Any]:
        """Annotations may name things that exist only for a type checker."""
        with suppress(NameError):
            return get_type_hints(self.function, include_extras=True)
        return {}


class _Call:
    def __init__(self, shape: _Shape, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._shape, options = shape, shape.options
        self._bound = shape.signature.bind(*args, **kwargs)
        self._bound.apply_defaults()
        self._given = dict(self._bound.arguments)
        self._extra = self._given.pop(shape.rest) if shape.rest else {}
        if twice := set(self._extra) & set(self._given):
            raise BadInput(f"{shape.name} was given two arguments named `{min(twice)}`.")
        self._given |= self._extra
        self._acted = False
        self._target = self._fill(options.get("target", shape.name), self._given)
        self.gate = Gate(
            shape.kind,
            self._target,
            {name: value for name, value in self._given.items() if name not in shape.omit},
            summary=self._fill(options.get("summary"), self._given)
            or shorten(f"Call {shape.function.__name__} on {self._target}", 200),
            brief=self._fill(options.get("brief"), self._given),
            # Two functions may take the same arguments. Neither may use the other's approval.
            metadata={**options.get("metadata", {}), "function": shape.name},
            editable=shape.editable,
            types=shape.types() if shape.editable else None,
            key=self._fill(options.get("key"), self._given),
            timeout=options.get("timeout"),
            expires_in=options.get("expires_in"),
            verify=self._require_same_target,
        )
        if self.gate.key is not None:
            self.gate.key = json.dumps([shape.name, self.gate.key])
        elif shape.step:
            self.gate.key = json.dumps([shape.name, shape.step(), self.gate.request.action.digest])

    def make(self, approval: Approval) -> Any:
        self._acted = True
        for name, value in approval.params.items():
            (self._extra if name in self._extra else self._bound.arguments)[name] = value
        return self._shape.function(*self._bound.args, **self._bound.kwargs)

    def record(self, approval: Approval, result: Any) -> Any:
        if inspect.iscoroutine(result):
            result.close()
            raise TypeError(f"{self._shape.name} returned a coroutine. Make it an `async def`.")
        if self._shape.step:
            with suppress(BadInput):
                text = canonical.dumps(values.encode("result", result))
                approval.detail = text.decode() if len(text) <= canonical.MAX_BYTES else ""
        return result

    def recall(self, done: AlreadyDone) -> Any:
        """The result that an earlier run of this step recorded."""
        outcome = done.gate.outcome
        # If the function ran just now, the error is about some gate inside it.
        if self._shape.step and not self._acted and outcome and outcome.status == "succeeded":
            with suppress(BadInput, ValueError):
                shape = self._shape.types().get("return", Any)
                return values.decode("result", canonical.loads(outcome.detail), shape)
        raise done

    def _require_same_target(self, approved: dict[str, Any]) -> None:
        template = self._shape.options.get("target")
        if self._shape.editable and template:
            target = self._fill(template, self._given | approved)
            if target != self._target:
                raise BadInput(f"The amended arguments are for {target}, not {self._target}.")

    def _fill(self, template: Any, arguments: dict[str, Any]) -> Any:
        if callable(template):
            wanted = inspect.signature(template).parameters
            everything = any(p.kind is p.VAR_KEYWORD for p in wanted.values())
            return template(**{n: v for n, v in arguments.items() if everything or n in wanted})
        try:
            return template.format_map(arguments) if isinstance(template, str) else template
        except KeyError as error:
            raise BadInput(f"{self._shape.name} has no argument {error} for {template}.") from None
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise BadInput(f"{self._shape.name} cannot fill in {template}: {error}.") from None
