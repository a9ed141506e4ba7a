"""Gives the scalars of a Kubernetes object the types that its API expects.

Unquoted scalars are read as kubectl reads them, except where Kubernetes takes only text or only a
number. So an object that kubectl can apply keeps its meaning.
"""

import math
import re
from typing import Any

from ...stacks.templates.syntax import parse
from ...stacks.yaml.tree import Plain

_BOOLEANS = {
    spelling: value
    for value, words in [(True, ["y", "yes", "true", "on"]), (False, ["n", "no", "false", "off"])]
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(
    r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO]?[0-7]{1,22}|0[bB][01]{1,64}|[0-9]{1,19})"
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_BUILT_IN = re.compile(r"((apps|batch|autoscaling|policy|networking\.k8s\.io)/)?v[0-9]\w*")
# The ends of paths, in which * is any key or index.
_TEXT_IN_ANY_OBJECT = [
    "metadata name",
    "metadata namespace",
    "metadata labels *",
    "metadata annotations *",
    "matchLabels *",
    "nodeSelector *",
    "matchExpressions * values *",
    "tolerations * value",
    *(
        f"{containers} * {field}"
        for containers in ("containers", "initContainers")
        for field in ("name", "image", "args *", "command *", "env * name", "env * value")
    ),
]
_TEXT_BY_KIND = {
    "ConfigMap": ["data *", "binaryData *"],
    "Secret": ["data *", "stringData *"],
    "Service": ["spec selector *"],
    "ReplicationController": ["spec selector *"],
    "StorageClass": ["parameters *"],
}
_NUMBERS = re.compile(r"(min|max)?[rR]eplicas|(container|target|node|host)?[pP]ort|\w+Seconds")
_FREE_FORM = frozenset(["volumeAttributes", "options"])


def typed(document: dict[str, Any]) -> dict[str, Any]:
    """A tree in template form as JSON data, still in template form."""
    built_in = bool(_BUILT_IN.fullmatch(str(document.get("apiVersion"))))
    core = document.get("apiVersion") in ("v1", "storage.k8s.io/v1")
    by_kind = _TEXT_BY_KIND.get(str(document.get("kind")), []) if core else []
    endings = [ending.split()[::-1] for ending in _TEXT_IN_ANY_OBJECT + by_kind]

    def takes_text(path: tuple[Any, ...]) -> bool:
        return "openAPIV3Schema" not in path and any(
            len(ending) <= len(path)
            and all(want in ("*", step) for want, step in zip(ending, path[::-1], strict=False))
            for ending in endings
        )

    def convert(node: Any, path: tuple[Any, ...]) -> Any:
        if (source := getattr(node, "source", None)) and takes_text(path):
            return source
        if isinstance(node, dict):
            return {str(key): convert(value, (*path, key)) for key, value in node.items()}
        if isinstance(node, list):
            return [convert(value, (*path, index)) for index, value in enumerate(node)]
        if not isinstance(node, str):
            return node
        if node.startswith("${") and len(parse(node)) == 1 and takes_text(path):
            # A reference by itself would keep the type of what it names.
            return node if node.startswith("${secret.") else f'${{""}}{node}'
        counts = built_in and node.isdecimal() and _NUMBERS.fullmatch(str(path[-1]))
        if type(node) is Plain or (counts and _FREE_FORM.isdisjoint(path)):
            value = _scalar(node)
            return value if isinstance(value, str) or not takes_text(path) else str(node)
        return str(node)

    return convert(document, ())


def _scalar(text: str) -> Any:
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    digits = text.replace("_", "") if text[:1] != "_" else text
    if _INTEGER.fullmatch(digits):
        if re.fullmatch(r"[-+]?0[0-7]+", digits):
            return int(digits, 8)  # a file mode, such as 0644
        return int(digits) if digits.lstrip("+-").isdecimal() else int(digits, 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return str(text)
