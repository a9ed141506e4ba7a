"""A proof passes a kind that is right, and fails each way of being wrong."""

import itertools

import pytest

from moorage.sdk import (
    Action,
    Change,
    Effect,
    Found,
    Kind,
    Place,
    Seen,
    Spec,
    attribute,
    key,
    python_step,
)
from moorage.sdk.testing import ProofFailed, prove_action, prove_kind

TICKETS = {}  # the service, which takes any number with one title
NUMBERS = itertools.count(1)


@pytest.fixture(autouse=True)
def _no_tickets():
    TICKETS.clear()


def open_ticket(title, state="open"):
    TICKETS[id := f"t{next(NUMBERS)}"] = {"title": title, "state": state}
    return id


def titled(title):
    return next((id for id, ticket in TICKETS.items() if ticket["title"] == title), None)


class TicketSpec(Spec):
    title: str = attribute("What it is about.", Change.RECREATE)
    state: str = attribute("How far it is.", Change.UPDATE, "open")


class Ticket(Kind[TicketSpec]):
    name, spec, outputs = "ticket", TicketSpec, {"id": "Its id."}
    repeatable = False

    def locate(self, cloud, spec):
        return Place(key("ticket", spec.title))

    def read(self, context):
        id = self.lookup(context)
        return id and Found(id, {"state": TICKETS[id]["state"]}, {"id": id})

    def lookup(self, context):
        return titled(context.spec.title)

    def find(self, context):
        return self.lookup(context)

    def send(self, context):
        open_ticket(context.spec.title, context.spec.state)

    def is_in_state(self, context):
        return TICKETS[context.id]["state"] == context.spec.state

    def is_gone(self, context):
        return context.id not in TICKETS

    def apply(self, context):
        if context.action == "create":
            yield python_step(
                "open it",
                find=lambda: self.find(context),
                send=lambda: self.send(context),
                effect=Effect.CREATE,
                repeatable=self.repeatable,
            )
        else:
            yield python_step(
                "move it",
                find=lambda: self.is_in_state(context),
                send=lambda: TICKETS[context.id].update(state=context.spec.state),
            )

    def delete(self, context):
        yield python_step(
            "delete it",
            find=lambda: self.is_gone(context),
            send=lambda: TICKETS.pop(context.id),
            effect=Effect.DELETE,
        )


def prove(kind, **options):
    usual = {"neighbour": {"title": "disk 2"}, "edits": [{"state": "done"}], "wait": lambda _: None}
    return prove_kind(kind, {"title": "disk"}, count=TICKETS.__len__, **usual | options)


class Repeatable(Ticket):
    repeatable = True


@pytest.mark.parametrize("kind", [Ticket, Repeatable])
def test_a_right_kind_passes_and_leaves_nothing(kind):
    proof = prove(kind)

    assert (proof.writes, proof.mishaps) == (("open it", "move it", "delete it"), 9)
    assert TICKETS == {}


class NeverFinds(Ticket):
    def find(self, context):
        return None


class NeedsTheAnswer(Ticket):
    def find(self, context):
        return context.memo.get("id")

    def send(self, context):
        context.memo["id"] = open_ticket(context.spec.title)


class NeedsTheAnswerAndRepeats(NeedsTheAnswer):
    repeatable = True


class RemembersInTheProcess(Ticket):
    def __init__(self):
        self.made = {}

    def find(self, context):
        return self.made.get(context.operation_id)

    def send(self, context):
        self.made[context.operation_id] = open_ticket(context.spec.title)


class TakesAnyTicket(Ticket):
    def lookup(self, context):
        return next(iter(TICKETS), None)


class MatchesLoosely(Ticket):
    def find(self, context):
        return next((id for id, t in TICKETS.items() if context.spec.title in t["title"]), None)


class GivesNoId(Ticket):
    def find(self, context):
        return bool(self.lookup(context))


def believing(step):
    return step.around_look(lambda look, sent: Seen() if sent else look(None))


class BelievesItsOwnIntent(Ticket):
    def delete(self, context):
        return map(believing, super().delete(context))


class AlwaysGone(Ticket):
    def is_gone(self, context):
        return True


class SendsTwice(Ticket):
    def send(self, context):
        super().send(context)
        super().send(context)


class HasATypo(Ticket):
    def find(self, context):
        return titled(context.spec.titel)


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        (NeverFinds, "In creating the neighbour, with nothing disturbed: .* never saw its effect"),
        (NeedsTheAnswer, "In the create, with the worker killed just after .* never saw"),
        (NeedsTheAnswerAndRepeats, "killed just after .* would send it twice"),
        (RemembersInTheProcess, "killed just after .* never saw"),
        (TakesAnyTicket, "In the create, .* did not create it"),
        (MatchesLoosely, "In the create, .* did not create it"),
        (GivesNoId, "must give the object's id"),
        (BelievesItsOwnIntent, "In the destroy, .* just before .* never went out"),
        (AlwaysGone, r"In the destroy, .* `count` is off by \+1"),
        (SendsTwice, r"`count` changed by \+2"),
        (HasATypo, r"find for 'open it' raised AttributeError at test_proof.py, line \d+"),
    ],
)
def test_a_wrong_kind_fails(kind, said):
    with pytest.raises(ProofFailed, match=said):
        prove(kind)


def test_with_a_count_of_effects_a_second_write_is_let_out_and_counted():
    emails = []

    class AlsoEmails(Ticket):
        def apply(self, context):
            def email():
                emails.append(context.spec.title)
                context.memo["emailed"] = True

            yield from super().apply(context)
            sent = lambda: "emailed" in context.memo  # noqa: E731
            yield python_step("email", find=sent, send=email, repeatable=True)

    with pytest.raises(ProofFailed, match=r"just after .* `effects` changed by \+2, and .* \+1"):
        prove(AlsoEmails, effects=emails.__len__)


def test_a_kind_that_could_not_be_installed_is_told_why():
    class Nameless(Ticket):
        name = "A ticket"

    with pytest.raises(TypeError, match="lower-case letters"):
        prove(Nameless)


class Page(Action):
    """Page someone."""

    name = "page"
    who: str

    def subject(self):
        return self.who

    def title(self, context):
        return context.operation_id

    def steps(self, context):
        title = self.title(context)
        yield python_step("page", find=lambda: titled(title), send=lambda: open_ticket(title))


class PagesOnlyOnce(Page):
    def title(self, context):
        return self.who


def test_an_action_is_proved_in_the_same_way():
    options = {"count": TICKETS.__len__, "wait": lambda _: None}

    assert prove_action(Page, {"who": "ops"}, **options).mishaps == 3
    assert len(TICKETS) == 4
    with pytest.raises(ProofFailed, match=r"answer lost: .* `count` did not change"):
        prove_action(PagesOnlyOnce, {"who": "ops"}, **options)
    assert prove_action(PagesOnlyOnce, {"who": "ops"}, reset=TICKETS.clear, **options).mishaps == 3
