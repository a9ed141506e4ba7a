import threading

from moorage.tasks.periodic import repeat


def test_a_failure_without_text_is_logged_once_and_backed_off_from(caplog):
    pauses = []

    class StopsAtTheThirdPause(threading.Event):
        def wait(self, seconds=None):
            pauses.append(seconds)
            if len(pauses) == 3:
                self.set()

    def job():
        raise AssertionError

    repeat(job, 0, StopsAtTheThirdPause()).join()

    assert (len(caplog.records), min(pauses) > 0) == (1, True)
