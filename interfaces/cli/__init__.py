"""The command line: parse, call the service, render. `commands.py` lists the commands."""

from .entry import main

__all__ = ["main"]
