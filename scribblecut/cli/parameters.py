"""A command-line option for each parameter in `methods.METHODS`."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any

import typer

from scribblecut.core.methods import METHODS


def with_method_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a command's `**parameters` as options, each None unless the user gives it."""
    specs: dict[str, dict[str, Field[Any]]] = {}
    for name, method in METHODS.items():
        for spec in fields(method.parameters):
            specs.setdefault(spec.name, {})[name] = spec
    signature = inspect.signature(command)
    options = [_option(*spec) for spec in specs.items() if spec[0] not in signature.parameters]
    named = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    command.__signature__ = signature.replace(parameters=named + options)  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in named + options}
    return command


def _option(name: str, by_method: dict[str, Field[Any]]) -> inspect.Parameter:
    first = next(iter(by_method.values()))
    switch = isinstance(first.default, bool)
    text = ("{meaning}" if switch else "{meaning} From {low:g} to {high:g}.").format_map(
        first.metadata
    )
    default = ("on" if first.default else "off") if switch else f"{first.default:g}"
    if len(by_method) < len(METHODS):
        text += f" For {', '.join(by_method)}."
    shared = all(spec.default == first.default for spec in by_method.values())
    option = typer.Option(help=text, show_default=default if shared else "by method")
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[type(first.default) | None, option],
    )
