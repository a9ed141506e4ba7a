"""A state in Terraform's own format, as far as the guard reads it."""

import json
import threading
from collections import UserDict
from pathlib import Path
from typing import Any


class StateFile(UserDict[str, dict[str, Any]]):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._lock = path, threading.Lock()
        for each in json.loads(path.read_text())["resources"] if path.exists() else ():
            self.data[each["name"]] = each["instances"][0]["attributes"]

    def __setitem__(self, address: str, held: dict[str, Any]) -> None:
        self.data[address] = held
        self._save()

    def __delitem__(self, address: str) -> None:
        del self.data[address]
        self._save()

    def _save(self) -> None:
        with self._lock:
            resources = [
                {"mode": "managed", "name": address, "instances": [{"attributes": held}]}
                for address, held in self.data.copy().items()
            ]
            draft = self._path.with_suffix(".new")
            draft.write_text(json.dumps({"resources": resources}))
            draft.replace(self._path)
