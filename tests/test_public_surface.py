"""What a release promises: Python names, commands and flags, JSON fields, and routes.

Each line of public_surface.txt is a promise. Add the lines that this test asks for; removing one
breaks somebody's program.
"""

import inspect
from dataclasses import replace
from pathlib import Path

import typer
from pydantic import BaseModel

import moorage
from moorage import sdk
from moorage.interfaces.api.app import create_app
from moorage.interfaces.cli import entry
from moorage.sdk import testing
from moorage.service.configuration.loading import load_configuration
from moorage.service.runs import models

PROMISED = Path(__file__).with_name("public_surface.txt")


def python_names():
    for name in moorage.__all__:
        value = getattr(moorage, name)
        yield f"python {name}"
        if inspect.isfunction(value):
            yield from _parameters(name, value)
    for name, method in inspect.getmembers(moorage.Moorage, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            yield f"python Moorage.{name}"
            yield from _parameters(f"Moorage.{name}", method)


def sdk_names():
    for module in (sdk, testing):
        for name in module.__all__:
            value, name = (
                getattr(module, name),
                f"{module.__name__.removeprefix('moorage.')}.{name}",
            )
            yield f"python {name}"
            if inspect.isfunction(value):
                yield from _parameters(name, value)


def _parameters(owner, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name != "self" and not parameter.name.startswith("_"):
            place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
            required = " required" if parameter.default is parameter.empty else ""
            yield f"python {owner}({parameter.name}) {place}{required}"


def commands(command, words="moorage"):
    yield f"command {words}"
    for parameter in command.params:
        if not getattr(parameter, "hidden", False):
            for spelling in (*parameter.opts, *parameter.secondary_opts):
                yield f"command {words} {spelling if spelling[0] == '-' else spelling.upper()}"
    if hasattr(command, "list_commands"):
        for name in command.list_commands(None):
            yield from commands(command.get_command(None, name), f"{words} {name}")


def json_fields():
    for name, model in vars(models).items():
        if inspect.isclass(model) and issubclass(model, BaseModel):
            yield from (f"json {name}.{field}" for field in model.model_fields)


def routes(world):
    settings = replace(world.settings, redis_url="unix:///never-dialled")
    app = create_app(settings, load_configuration(None), world.service)
    for path, methods in app.openapi()["paths"].items():
        for method, operation in methods.items():
            yield f"route {method.upper()} {path}"
            for parameter in operation.get("parameters", []):
                yield f"route {method.upper()} {path} {parameter['in']} {parameter['name']}"


def test_the_public_surface_is_exactly_what_is_promised(world):
    root = typer.main.get_command(entry._app)
    offered = {*python_names(), *sdk_names(), *commands(root), *json_fields(), *routes(world)}
    promised = set(PROMISED.read_text().splitlines())

    assert sorted(promised - offered) == [], "these promises are broken"
    assert not offered - promised, "add:\n" + "\n".join(sorted(offered - promised))
