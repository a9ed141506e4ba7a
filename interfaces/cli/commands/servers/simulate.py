import os
import shlex
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from .....errors import InvalidInput
from ...options import Json
from ...render import output

if TYPE_CHECKING:
    from .....simulator import Fault


def simulate(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    url: Annotated[
        str | None, typer.Option(help="The address that clients use, if it differs.")
    ] = None,
    time_scale: Annotated[
        float, typer.Option(envvar="MOORAGE_TIME_SCALE", help="Multiplies every duration.")
    ] = 0.01,
    faults: Annotated[
        list[str] | None,
        typer.Option(
            "--fault",
            metavar="KIND[,FIELD=VALUE...]",
            help="A fault, such as error_after_commit,route=iks.create_pool,times=1.",
        ),
    ] = None,
    presets: Annotated[
        list[str] | None,
        typer.Option("--preset", metavar="CASE", help="The faults of one of the demo's cases."),
    ] = None,
    fault_rate: Annotated[
        float, typer.Option(help="The share of writes to answer ambiguously, from 0 to 1.")
    ] = 0.0,
    seed: Annotated[int, typer.Option(help="Decides ids, and which calls go wrong.")] = 0,
    clusters: Annotated[
        list[str] | None,
        typer.Option("--cluster", metavar="NAME", help="Start with this classic cluster."),
    ] = None,
    vpc_clusters: Annotated[
        list[str] | None,
        typer.Option("--vpc-cluster", metavar="NAME", help="Start with this VPC cluster."),
    ] = None,
    fleet: Annotated[
        int,
        typer.Option(min=0, max=2000, metavar="N", help="Start with N clusters, in two accounts."),
    ] = 0,
    _json: Json = False,
) -> None:
    """Serve a simulated IBM Cloud, and print the variables that point Moorage at it."""
    from .....simulator import Simulator
    from .....simulator.server import Server

    if not 0 < time_scale <= 1e6:
        raise InvalidInput(f"--time-scale is {time_scale}. Use a number above 0, such as 0.01.")
    simulator = Simulator(time_scale=time_scale, seed=seed)
    simulator.add_faults(*map(_fault, faults or ()))
    for preset in presets or ():
        simulator.add_preset(preset)
    if fault_rate:
        simulator.add_mix(fault_rate)
    for name in clusters or ():
        simulator.seed_cluster(name)
    for name in vpc_clusters or ():
        simulator.seed_cluster(name, "vpc-gen2")
    keys = simulator.seed_fleet(fleet) if fleet else {}
    server = Server(simulator, host, port, url)
    variables = server.environment() | keys
    if os.environ.get("IC_API_KEY"):  # it would win over IBMCLOUD_API_KEY
        variables["IC_API_KEY"] = variables["IBMCLOUD_API_KEY"]
    exports = "\n".join(f"export {name}={shlex.quote(text)}" for name, text in variables.items())
    with suppress(KeyboardInterrupt):
        output.result({"url": server.url, "environment": variables}, exports)
        output.note(f"The simulated cloud is at {server.url}. Ctrl-C stops it.")
        server.serve_forever()


def _fault(rule: str) -> "Fault":
    from pydantic import TypeAdapter, ValidationError

    from .....simulator import Fault
    from .....stacks.yaml.validation import problems_in

    kind, *pairs = rule.split(",")
    fields = {name: text for name, _, text in (pair.partition("=") for pair in pairs)}
    try:
        return TypeAdapter(Fault).validate_python(fields | {"kind": kind})
    except ValidationError as error:
        raise InvalidInput(f"--fault {rule[:80]!r} is wrong: {problems_in(error)}.") from None
