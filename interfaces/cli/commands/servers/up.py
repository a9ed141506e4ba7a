from ...options import Host, Port
from ...render import output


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
