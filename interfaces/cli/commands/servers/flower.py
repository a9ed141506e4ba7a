from dataclasses import replace

from ...options import Host, Port
from ...render import output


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
