"""A stack as YAML that reads back as exactly the same data."""

import re
import textwrap
from collections.abc import Mapping
from typing import Any

import yaml

# kubectl, and so a manifest, reads more of these as numbers and booleans than PyYAML does.
_NOT_PLAINLY_TEXT = re.compile(r"[yYnN]|[-+.\d][\da-fA-FoOxX_.+-]*")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    quoted = "\n" in text or _NOT_PLAINLY_TEXT.fullmatch(text)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if quoted else None)


_Dumper.add_representer(str, _text)


def stack_text(
    heading: Mapping[str, str], resources: Mapping[str, Any], origins: Mapping[str, str]
) -> str:
    """In ASCII, so that no terminal, locale or redirection can alter it."""
    entries = [
        (f"# {ascii(origins[name])[1:-1]}\n" if name in origins else "") + _dump({name: body})
        for name, body in resources.items()
    ]
    section = "resources:\n" if entries else "resources: {}\n"
    return _dump(dict(heading)) + section + textwrap.indent("\n".join(entries), "  ")


def _dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=2**30)
