import json
import logging

from moorage.config.logs import JsonLines, Text, about


def test_a_name_can_neither_forge_a_log_entry_nor_steer_a_terminal():
    record = logging.makeLogRecord({"name": "httpx", "levelname": "ERROR", "msg": "a\x1b[2J\nb"})
    with about(run="r1"):
        as_json, as_text = JsonLines().format(record), Text().format(record)
    assert as_json.isprintable() and json.loads(as_json)["run"] == "r1"
    assert "\x1b" not in as_text and as_text.endswith("\n    b run=r1")
