from typing import Annotated

import typer

from .....errors import InvalidInput


def api(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
) -> None:
    """Serve the HTTP API and Slack, with the tokens and users that MOORAGE_CONFIG names."""
    from .....config.logs import set_up_logging
    from ...connection import read_settings

    settings = read_settings()
    if not settings.redis_url:
        raise InvalidInput(
            "The API needs a shared Redis: set MOORAGE_REDIS_URL. Or use `moorage up`, which "
            "runs everything on one machine."
        )
    set_up_logging()

    from .....service.configuration.loading import load_configuration
    from ....api.app import create_app
    from ....api.server import serve

    serve(create_app(settings, load_configuration(settings.config_path)), host, port)
