import json
import logging
import subprocess
import sys

import pytest

from moorage.config.logs import JsonLines, Text, about


def test_a_name_can_neither_forge_a_log_entry_nor_steer_a_terminal():
    record = logging.makeLogRecord({"name": "httpx", "levelname": "ERROR", "msg": "a\x1b[2J\nb"})
    with about(run="r1"):
        as_json, as_text = JsonLines().format(record), Text().format(record)
    assert as_json.isprintable() and json.loads(as_json)["run"] == "r1"
    assert "\x1b" not in as_text and as_text.endswith("\n    b run=r1")


CREDENTIALS = {
    "IBMCLOUD_API_KEY": "hush-" + "k" * 60 + "-hush",
    "MOORAGE_SECRET_CERTIFICATE": "hush first line\nhush 'second' caf\u00e9\n",
    "MOORAGE_REDIS_URL": "redis://:hush%2Fword@127.0.0.1:1",
    "TOKEN_OF_CI": "hush-token",
    "FLOWER_BASIC_AUTH": "ada:hush-login",
    "ISSUED": "hush-issued",
}
CARELESS = """
import base64, logging, os, threading, pydantic
from moorage.credentials import remember_issued
from moorage.config.flower_settings import flower_logins
from moorage.config.logs import set_up_logging
from moorage.service.configuration.loading import read_secret

def fail(*_):
    values = [os.environ[name] for name in os.environ["NAMES"].split()]
    remember_issued(os.environ["ISSUED"])
    read_secret("TOKEN_OF_CI", "a test")
    flower_logins(None)
    try:
        pydantic.TypeAdapter(int).validate_python(values[0])
    except ValueError as cause:
        error = KeyError("kept", values, values[1].encode(), base64.b64encode(values[1].encode()))
        error.add_note(" ".join(values))
        raise error from cause
"""
WAYS_OUT = {
    "log": """
set_up_logging()
try:
    fail()
except KeyError as error:
    logging.getLogger("celery").exception("%s", error)
""",
    "thread": "set_up_logging(); threading.Thread(target=fail).start()",
    "command": "from moorage.interfaces.cli import entry; entry._in_order = fail; entry.run([])",
}


@pytest.mark.parametrize(
    ("way", "form"), [("log", "json"), ("log", "text"), ("thread", "json"), ("command", "text")]
)
def test_no_credential_leaves_in_a_traceback(way, form, tmp_path):
    env = CREDENTIALS | {"NAMES": " ".join(CREDENTIALS), "MOORAGE_LOG_FORMAT": form}
    command = [sys.executable, "-c", CARELESS + WAYS_OUT[way]]
    log = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True).stderr
    assert "in fail" in log and "KeyError: ('kept'" in log and "ValidationError" in log
    assert "hush" not in log and "aHVzaC" not in log
