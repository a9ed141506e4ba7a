import pickle
from itertools import count

import pytest

from moorage.config.flower_settings import flower_environment, flower_options
from moorage.config.settings import Settings
from moorage.errors import InvalidInput
from moorage.interfaces.processes.flower_rows import Rows

_ticks = count(1)


def tell(rows, what, row="r1.0.0.poll", at=None, worker="a", **fields):
    at = at or next(_ticks)
    times = {"timestamp": at, "local_received": at, "clock": at}
    named = {"name": f"name of {row}", "args": "run r1"} if what == "received" else {}
    rows.event({"type": f"task-{what}", "uuid": row, "hostname": worker} | times | named | fields)
    return rows.tasks[row].state, rows.tasks[row].result


def test_a_row_keeps_its_text_while_the_next_poll_starts():
    rows = Rows()
    tell(rows, "received")
    waiting = tell(rows, "waiting", result="2 of 4 workers ready")
    assert waiting == ("WAITING", "2 of 4 workers ready")
    assert [tell(rows, what) for what in ("received", "started", "skipped")] == [waiting] * 3


def test_a_wait_that_arrives_late_does_not_undo_a_success():
    rows = Rows()
    tell(rows, "succeeded", at=20, result="'ready'")
    assert tell(rows, "waiting", at=19, worker="b", result="not yet") == ("SUCCESS", "ready")


def test_memory_stays_the_same_however_many_steps_and_workers_pass():
    rows = Rows(max_tasks_in_memory=20, max_workers_in_memory=5)

    def size_after(numbers):
        for number in numbers:
            tell(rows, "received", f"r{number}.0.0.poll", worker=f"w{number}")
        rows.trim()
        indexes = (rows.tasks_by_type, rows.tasks_by_worker, rows.counter, rows._seen_types)
        return [*map(len, indexes), len(rows.search_engine.documents), len(rows._taskheap)]

    assert size_after(range(200)) == size_after(range(200, 1000))
    assert len(pickle.loads(pickle.dumps(rows)).tasks) == 20


def test_flower_gets_no_secret_but_its_own_login():
    secrets = ("IBMCLOUD_API_KEY", "IC_IAM_TOKEN", "MOORAGE_SECRET_DB", "JENKINS_TOKEN")
    env = dict.fromkeys(secrets, "hidden") | {"PATH": "/bin", "FLOWER_BASIC_AUTH": "a:b"}
    given = flower_environment(Settings.from_env(env), env)
    assert "hidden" not in given.values()
    assert (given["PATH"], given["FLOWER_BASIC_AUTH"]) == ("/bin", "a:b")


@pytest.mark.parametrize("login", ["s3cret", "a:", ":s3cret", "a:s3cret,", "a:s3cretü"])
def test_a_login_that_could_not_work_is_refused_without_being_shown(login, tmp_path):
    with pytest.raises(InvalidInput, match="FLOWER_BASIC_AUTH must read") as raised:
        flower_options(tmp_path, {"FLOWER_BASIC_AUTH": login})
    assert "s3cret" not in str(raised.value)
