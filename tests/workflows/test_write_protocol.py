import pytest
from pydantic import ValidationError

from moorage.ledger.transitions.operations import NotRunning, Recorded
from moorage.sdk.steps import Step
from moorage.transport.calls import Answer, Outcome
from moorage.workflows.executor.write_protocol import Absence, Write
from moorage.workflows.model.pacing import MAX_SENDS
from moorage.workflows.model.progress import Intent, Progress

SETTLED_AT = 300
STORED = Intent(key="eu/thing/a", step="make", fingerprint="", settled_at=SETTLED_AT).stored()


def send(write, outcome):
    write.open(lambda: Recorded(STORED, inherited=False))
    write.answered(outcome, Answer(outcome, 500), SETTLED_AT)


@pytest.fixture
def progress():
    return Progress()


@pytest.fixture
def write(progress):
    return Write(None, "submit", progress)


def test_an_intent_cannot_be_changed_from_outside(write):
    send(write, Outcome.UNKNOWN)

    with pytest.raises(ValidationError):
        write.intent.in_doubt = True
    with pytest.raises(AttributeError):
        write.intent = None


@pytest.mark.parametrize("reply", [NotRunning(), Recorded(STORED, inherited=True)])
def test_a_write_that_may_not_go_out_is_not_counted(write, progress, reply):
    write.open(lambda: reply)

    assert progress.sends == 0


@pytest.mark.parametrize("outcome", [Outcome.REFUSED, Outcome.NOT_TAKEN])
def test_a_refusal_closes_a_first_send_but_not_one_that_follows_a_lost_answer(write, outcome):
    send(write, outcome)
    assert write.intent is None

    send(write, Outcome.UNKNOWN)
    send(write, outcome)
    assert write.intent is not None


@pytest.mark.parametrize(
    ("outcome", "reads_began", "repeatable", "absence", "phase"),
    [
        (Outcome.UNKNOWN, SETTLED_AT - 1, True, Absence.TOO_EARLY, "poll"),
        (Outcome.UNKNOWN, SETTLED_AT, True, Absence.LOST, "submit"),
        (Outcome.UNKNOWN, SETTLED_AT, False, Absence.IN_DOUBT, "poll"),
        (Outcome.ACCEPTED, SETTLED_AT, True, Absence.NOT_SHOWN, "poll"),
    ],
)
def test_only_a_lost_write_that_is_safe_to_repeat_goes_again(
    write, outcome, reads_began, repeatable, absence, phase
):
    send(write, outcome)

    assert write.not_seen(Step(name="make", repeatable=repeatable), reads_began, 0) is absence
    assert write.phase == phase
    assert write.intent.in_doubt == (absence is Absence.IN_DOUBT)


def test_a_write_that_is_lost_again_and_again_ends_in_doubt(write):
    found = []
    for _ in range(MAX_SENDS):
        send(write, Outcome.UNKNOWN)
        found.append(write.not_seen(Step(name="make", repeatable=True), SETTLED_AT, 0))

    assert found == [Absence.LOST] * (MAX_SENDS - 1) + [Absence.IN_DOUBT]
