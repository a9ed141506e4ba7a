"""`up` and `flower`, which run until they are stopped."""

from dataclasses import replace
from typing import Annotated

import typer

from ...render import output

Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")]
Host = Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")]


def up(api_port: Port = 8000, flower_port: Port = 5555, api_host: Host = "127.0.0.1") -> None:
    """Run a worker with its schedules, the API and Flower, and Redis unless one is set."""
    from .....config.logs import set_up_logging
    from ....processes.embedded import named_keys
    from ....processes.up import Addresses, run_everything
    from ...connection import read_settings

    settings = read_settings()
    set_up_logging()
    if not (settings.credentials or named_keys(settings)):
        output.warn("IBMCLOUD_API_KEY is not set, so this worker can finish no run.")
    run_everything(settings, Addresses(api_host, api_port, flower_port), output.say)


def flower(port: Port = 5555, host: Host = "127.0.0.1") -> None:
    """Serve Flower, read-only. Its login is FLOWER_BASIC_AUTH, or one kept in MOORAGE_HOME."""
    from .....config.logs import set_up_logging
    from ....processes.activity import is_active
    from ....processes.embedded import local_services
    from ....processes.flower import run_flower
    from ...connection import read_settings

    settings = read_settings()
    set_up_logging()
    with local_services(settings, worker=False, is_active=is_active, say=output.note) as services:
        run_flower(replace(settings, redis_url=services.url), host, port)
