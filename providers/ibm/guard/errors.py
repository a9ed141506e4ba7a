"""An error of the guard's own, in the shape that each of the provider's clients prints."""

from typing import Any

_CODE = "moorage_guard"


def error_body(service: str, text: str) -> dict[str, Any]:
    if service == "vpc":
        return {"errors": [{"code": _CODE, "message": text}]}
    return {"code": _CODE, "description": text, "type": "General"}
