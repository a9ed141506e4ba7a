"""An `http_resource` is planned, owned and guarded as any kind is."""

import httpx
import pytest

from moorage.providers.http.resource import HttpResource
from moorage.sdk.testing import prove_kind
from moorage.workflows.model.approvals import ApprovalRule
from support.http_runs import actions, applied
from support.widget_api import URL, WidgetApi, lose_the_answer, lose_the_request, stack_with, widget
from support.world import Death, VirtualClock


def named(name, **changes):
    find = {"get": "/widgets", "pick": f"items[?name=='{name}']"}
    return widget(find=find, **changes | {"body": {"name": name, **changes.get("body", {})}})


def test_it_is_made_once_usable_changed_and_destroyed(world, api):
    api.ready_after, began = 100, world.clock()
    outputs = {"id": "${w.id}", "short": "${w.shade}", "long": "${w.outputs.shade}"}
    stack = stack_with(
        w=widget(body={"colour": "red"}, outputs={"shade": "colour"}), outputs=outputs
    )

    run = applied(world, stack)

    assert 100 <= world.clock() - began < 110
    assert run.outputs == {"id": 1, "short": "RED", "long": "RED"}
    assert actions(world.plan(stack)) == []
    stack["resources"]["w"]["create"]["body"]["colour"] = "blue"
    assert applied(world, stack).outputs["short"] == "BLUE"
    assert actions(world.destroy(stack)) == [("delete", "w")]
    assert api.writes == ["POST /v1/widgets", "PUT /v1/widgets/1", "DELETE /v1/widgets/1"]
    assert world.moorage.stacks() == []


def test_it_passes_the_proof_that_a_plugins_author_runs():
    api = WidgetApi(clock := VirtualClock())

    proof = prove_kind(
        HttpResource,
        widget(body={"size": 1}),
        count=lambda: len(api.widgets),
        effects=lambda: len(api.effects),
        neighbour={},  # it is in another stack, and so has another key
        edits=[widget(body={"size": 2})],
        connections={"widgets": {"url": URL}},
        transport=api,
        wait=clock.sleep,
    )

    assert proof.mishaps >= 9 and not api.widgets


def die(request, serve):
    serve()
    raise Death


def garble(request, serve):
    serve()
    return httpx.Response(200, text="OK")


@pytest.mark.parametrize("mishap", [lose_the_answer, die, garble])
@pytest.mark.parametrize("new_id", [False, True])
def test_each_write_takes_effect_once_though_reads_lag(world, api, mishap, new_id):
    api.lag, api.new_id_on_update = 25, new_id
    for method in ("POST", "PUT", "DELETE"):
        api.once(method, mishap)

    applied(world, stack_with(w=widget(body={"colour": "red"})))
    stack = stack_with(w=widget(body={"colour": "blue"}))
    applied(world, stack)
    assert [w["colour"] for w in api.widgets.values()] == ["BLUE"]
    assert actions(world.plan(stack)) == []
    assert actions(world.destroy(stack))

    assert [verb for verb, _ in api.effects] == ["create", "update", "delete"]
    assert not api.quirks and not api.widgets


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_a_write_that_left_no_trace_waits_for_a_verdict(world, api, method):
    api.once(method, lose_the_request)
    first, second = (stack_with(w=widget(body={"size": n}, settle="2m")) for n in (1, 2))
    paused = []

    for ask, stack in ((world.apply, first), (world.apply, second), (world.destroy, second)):
        began, sent = world.clock(), len(api.writes)
        if (run := ask(stack)).state == "paused":
            paused += api.writes[sent:]
            assert "--assume done|not-done" in run.error
            assert 120 < world.clock() - began < 290
            run = world.resume(run, assume="not-done", operation="w")
        assert run.state == "succeeded", run.error

    assert [write.split()[0] for write in paused] == [method]
    assert len(api.effects) == 3


def test_a_repeatable_write_is_sent_again_and_a_late_first_copy_is_adopted(world, api):
    api.unique_names, held = True, []

    def hold(request, serve):
        held.append(serve)
        api.once("POST", lambda request, serve: held[0]() and None)
        raise httpx.ReadTimeout("timed out")

    api.once("POST", hold)
    applied(world, stack_with(w=widget(repeatable=True)))

    assert len(api.writes) == 2 and len(api.widgets) == 1


def test_settle_covers_an_api_that_lags_for_longer_than_usual(world, api):
    api.lag = 500
    api.once("POST", lose_the_answer)

    applied(world, stack_with(w=widget(settle="10m", repeatable=True)))

    assert len(api.writes) == 1


def test_retry_after_is_obeyed(world, api):
    api.once("POST", lambda *_: httpx.Response(429, headers={"Retry-After": "90"}))
    began = world.clock()

    applied(world, stack_with(w=widget()))

    assert world.clock() - began > 90 and len(api.widgets) == 1


@pytest.mark.parametrize(
    "body", [{"error": "too red"}, {"errors": [{"detail": "too red"}]}, "too red"]
)
def test_a_refusal_quotes_the_api(world, api, body):
    api.once("POST", lambda *_: httpx.Response(422, json=body))

    run = world.apply(stack_with(w=widget()))

    assert run.state == "failed" and "POST /v1/widgets answered 422: too red." in run.error


def test_failed_ends_the_wait_and_the_object_stays_owned(world, api):
    stack = stack_with(w=widget(body={"fault": "no disk"}, failed="fault", ready="`false`"))

    run = world.apply(stack)

    assert run.state == "failed" and "w has failed: no disk." in run.error
    assert actions(world.destroy(stack)) and not api.widgets


def test_keys_differ_by_stack_and_instance_and_survive_a_rename(world, api):
    applied(world, stack_with(w=widget(for_each=["a", "b"])))
    applied(world, stack_with("other", w=widget()))

    assert actions(world.apply(stack_with("other", v=widget(moved_from="w")))) == []
    again = stack_with("other", v=widget(), w=widget())
    assert actions(world.apply(again)) == [("create", "w")]
    assert actions(world.plan(again)) == []
    assert len({each["name"] for each in api.widgets.values()}) == len(api.writes) == 4


def test_what_exists_is_refused_unless_adopted_and_has_one_owner(world, api):
    api.add(name="old", size=1)

    assert "already exists, with id 1" in world.apply(stack_with(w=named("old"))).error
    run = applied(world, stack_with(w=named("old", body={"size": 2}, adopt=True)))

    assert actions(run) == [("adopt", "w")] and api.writes == ["PUT /v1/widgets/1"]
    spelled_otherwise = {"get": "/widgets", "pick": "items[? name == '${var.n}' ]"}
    rival = stack_with(
        "rival", variables={"n": "old"}, w=widget(find=spelled_otherwise, adopt=True)
    )
    assert "belongs to w of stack shop" in world.apply(rival).error


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize("changes", [{}, {"delete": None}])
@pytest.mark.parametrize(
    "find", [{"get": "/widgets/www"}, {"get": "/widgets?all=1", "pick": "items[?name=='www']"}]
)
def test_an_object_that_is_found_in_another_way_is_not_pruned(world, api, find, changes, at_once):
    old, new = named("www"), widget(find=find, body={"name": "www"}, adopt=True, **changes)
    applied(world, stack_with(old=old))
    if not at_once:
        applied(world, stack_with(old=old, new=new))
        refused = world.apply(stack_with(old=old, new=new), replace=["old"])
        assert "the object that new declares too" in refused.error

    run = applied(world, stack_with(new=new), prune=True)

    assert "old is given up and not deleted" in run.notes[0]
    assert api.writes == ["POST /v1/widgets"]
    assert actions(world.plan(stack_with(new=new), prune=True)) == []


def test_a_namesake_that_another_call_deletes_is_pruned(world, api):
    def member(group):
        find = {"get": f"/widgets?group={group}", "pick": "items[?name=='bob']"}
        leave = {"delete": f"/widgets/${{self.id}}?group={group}"}
        return widget(find=find, body={"name": "bob"}, delete=leave, adopt=True)

    api.add(name="bob")
    applied(world, stack_with(a=member("a"), b=member("b")))

    assert actions(world.plan(stack_with(b=member("b")), prune=True)) == [("delete", "a")]


def test_objects_with_one_id_are_not_taken_for_each_other(world, api):
    api.add(name="a", zone="z")
    api.add(name="b", zone="z")
    resources = {
        name: named(name, id="zone", adopt=True, update=None, delete={"delete": f"/widgets/{n}"})
        for n, name in enumerate("ab", 1)
    }

    applied(world, stack_with(**resources))

    assert len(actions(world.destroy(stack_with(**resources)))) == 2 and not api.widgets


def test_two_matches_stop_everything(world, api):
    stack = stack_with(w=named("twin"))
    applied(world, stack)
    api.add(name="twin")

    for run in (world.apply(stack), world.destroy(stack)):
        assert run.state == "failed" and "`find` picks 2 objects (1, 2)" in run.error
    assert len(api.writes) == 1


def test_a_namesake_that_took_its_place_is_not_deleted(world, api):
    stack = stack_with(w=named("x"))
    applied(world, stack)
    api.remove(1)
    api.add(name="x")

    assert actions(world.destroy(stack)) and list(api.widgets) == [2]


def test_protection_and_approval_apply(world, api):
    applied(world, stack_with(w=widget(protect=True)))
    assert "It is protected" in world.destroy(stack_with(w=widget())).error
    applied(world, stack_with(w=widget(protect=False)))
    world.approvals = ApprovalRule(required_for=["delete"])
    world.restart()

    assert world.destroy(stack_with(w=widget())).state == "awaiting_approval"
    assert len(api.writes) == 1


def test_an_edit_of_find_needs_replace_only_if_it_means_another_object(world, api):
    applied(world, stack_with(w=named("a")))
    narrowed = named("a", outputs={"n": "revision"})
    narrowed["find"]["get"] = "/widgets?name=a"

    run = world.apply(stack_with(w=narrowed, outputs={"n": "${w.n}"}))
    assert actions(run) == [] and run.outputs == {"n": 1}
    assert "--replace 'w'" in world.apply(stack_with(w=named("b"))).error
    applied(world, stack_with(w=named("b")), replace=["w"])

    assert api.effects == [("create", "a"), ("delete", "a"), ("create", "b")]


def test_a_mistyped_pick_can_be_mended_without_a_second_object(world, api):
    mistyped = widget(find={"get": "/widgets", "pick": "items[?nmae=='${self.key}']"})
    run = world.apply(stack_with(w=mistyped))
    assert run.state == "paused" and "was accepted, and does not show" in run.error
    world.finish(world.moorage.cancel(run.id))

    applied(world, stack_with(w=widget()))

    assert actions(world.destroy(stack_with(w=widget()))) and len(api.effects) == 2


def test_a_change_since_a_cancelled_create_is_not_taken_for_the_servers_spelling(world, api):
    api.ready_after = 10**9
    stack = stack_with(w=widget(body={"size": 3}))
    world.finish(world.moorage.cancel(world.apply(stack).id))
    api.ready_after = 0
    api.change(1, size=0)

    applied(world, stack)

    assert [each["size"] for each in api.widgets.values()] == [3]


def test_an_update_that_shows_only_as_a_new_id_outwaits_a_stale_read(world, api):
    api.new_id_on_update = True
    applied(world, stack_with(w=widget(body={"password": "first"})))
    world.clock.sleep(3600)
    api.lag, stack = 20, stack_with(w=widget(body={"password": "second"}))

    applied(world, stack)

    world.clock.sleep(3600)
    assert actions(world.plan(stack)) == [] and [*api.widgets] == [2]


def test_a_dependant_follows_a_new_id_in_the_same_run(world, api):
    api.new_id_on_update = True

    def stack(size):
        return stack_with(a=widget(body={"size": size}), b=widget(body={"parent": "${a.id}"}))

    applied(world, stack(1))
    applied(world, stack(2))

    parent, child = api.widgets.values()
    assert child["parent"] == parent["id"] == 3
    assert actions(world.plan(stack(2))) == []


def test_without_delete_a_destroy_says_that_the_object_stays(world, api):
    stack = stack_with(w=widget(delete=None))
    applied(world, stack)

    run = world.destroy(stack)

    assert "the object stays" in str(run.operations[0].losses)
    assert run.state == "succeeded" and len(api.widgets) == 1 and world.moorage.stacks() == []


def test_a_stale_read_of_its_former_id_does_not_make_a_destroy_give_it_up(world, api):
    api.new_id_on_update = True
    applied(world, stack_with(w=widget(body={"size": 1})))
    world.clock.sleep(3600)
    stack = stack_with(w=widget(body={"size": 2}))
    applied(world, stack)
    api.lag = 20

    assert actions(world.destroy(stack)) and not api.widgets
