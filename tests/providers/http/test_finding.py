"""`find` reads every page, and takes nothing doubtful for an absence."""

import httpx
import pytest

from support.http_runs import actions, applied
from support.widget_api import lose_the_answer, stack_with, widget

PICK = "items[?name=='${self.key}']"
PAGES = {
    "link": None,
    "next": {"next": "links.next"},
    "cursor": {"cursor": "cursor", "parameter": "after"},
    "offset": {"offset": "skip"},
    "number": {"number": "page", "more": "has_more"},
}


def paged(api, paging):
    api.paging = paging
    for n in range(5):
        api.add(name=f"theirs-{n}")
    return stack_with(w=widget(find={"get": "/widgets?a=b", "pick": PICK, "pages": PAGES[paging]}))


def on_reads(api, answer):
    api.quirks.append(lambda request, serve: request.method == "GET" and answer(request, serve))


@pytest.mark.parametrize("paging", PAGES)
def test_a_lost_create_is_found_on_the_last_page(world, api, paging):
    stack = paged(api, paging)
    api.once("POST", lose_the_answer)

    applied(world, stack)

    assert actions(world.plan(stack)) == []
    assert actions(world.destroy(stack)) and len(api.writes) == 2 and len(api.widgets) == 5


@pytest.mark.parametrize("paging", ["link", "offset", "number"])
def test_an_object_that_slips_between_two_pages_is_not_taken_for_gone(world, api, paging):
    api.page_size, stack = 5, paged(api, paging)
    applied(world, stack)
    api.add(name="last")

    def then_remove_one(request, serve):
        page = serve()
        api.remove(1)
        return page

    api.once("GET", then_remove_one)

    assert actions(world.plan(stack)) == []


def test_a_delete_outwaits_pages_that_miss_its_object_for_a_while(world, api):
    api.page_size, stack = 2, paged(api, "number")
    applied(world, stack)
    ours = max(api.widgets)
    world.clock.sleep(3600)
    until = world.clock() + 10

    def without_ours(request, serve):
        if world.clock() > until:
            return None
        page = serve().json()
        items = [each for each in page["items"] if each["id"] != ours]
        return httpx.Response(200, json=page | {"items": items})

    on_reads(api, without_ours)

    assert world.destroy(stack).state == "succeeded" and ours not in api.widgets


@pytest.mark.parametrize(
    ("link", "why"),
    [("http://other.test/v1/widgets", "not on http://widgets.test"), ("?a=b", "read before")],
)
def test_a_next_link_leads_neither_away_nor_in_circles(world, api, link, why):
    headers = {"Link": f'<{link}>; rel="next"'}
    on_reads(api, lambda *_: httpx.Response(200, json={"items": []}, headers=headers))

    assert why in world.apply(paged(api, "link")).error and not api.writes


def test_a_page_that_is_missing_fails_the_read(world, api):
    stack = paged(api, "link")
    on_reads(api, lambda request, _: "skip" in request.url.params and httpx.Response(404))

    assert "a page is missing" in world.apply(stack).error and not api.writes


@pytest.mark.parametrize(
    "text",
    [
        *("", "null", "[]", "{}", "7", '"items"', "<html>Sign in</html>", '{"items": ['),
        *('{"items": null}', '{"items": {}}', '{"items": [null]}', '{"items": ["a"]}'),
        '{"items": [{"id": 1}]}',
    ],
)
def test_an_answer_of_the_wrong_shape_is_no_absence(world, api, text):
    stack = stack_with(w=widget())
    applied(world, stack)
    world.clock.sleep(3600)
    on_reads(api, lambda *_: httpx.Response(200, text=text))

    for ask in (world.apply, world.destroy):
        run = ask(stack)
        assert run.state != "succeeded" and "GET /v1/widgets answered 200" in run.error
        if run.state == "paused":
            world.finish(world.moorage.cancel(run.id))

    api.quirks.clear()
    assert actions(world.plan(stack)) == [] and len(api.writes) == 1


@pytest.mark.parametrize("text", ["null", "[]"])
def test_nothing_in_place_of_one_object_is_no_absence(world, api, text):
    stack = stack_with(w=widget(find={"get": "/widgets/${self.key}"}))
    applied(world, stack)
    world.clock.sleep(3600)
    on_reads(api, lambda *_: httpx.Response(200, text=text))

    assert "answered 200" in world.destroy(stack).error

    api.quirks.clear()
    assert actions(world.plan(stack)) == []


@pytest.mark.parametrize(
    "find", [{"get": "/widgets?name=${self.key}"}, {"get": "/widgets", "pick": "[]"}]
)
def test_an_empty_list_is_an_absence_where_a_list_is_asked_for(world, api, find):
    on_reads(api, lambda _, serve: httpx.Response(200, json=serve().json()["items"]))

    applied(world, stack_with(w=widget(find=find)))

    assert len(api.widgets) == 1


def test_null_for_an_empty_list_can_be_allowed(world, api):
    on_reads(api, lambda *_: not api.widgets and httpx.Response(200, json={"items": None}))
    find = {"get": "/widgets", "pick": "not_null(items, `[]`)[?name=='${self.key}']"}

    applied(world, stack_with(w=widget(find=find)))

    assert actions(world.destroy(stack_with(w=widget(find=find)))) and not api.widgets


def test_a_404_is_an_absence_for_one_object_and_not_for_a_list(world, api):
    by_name = stack_with(w=widget(find={"get": "/widgets/${self.key}"}))
    applied(world, by_name)
    assert actions(world.destroy(by_name)) and not api.widgets

    run = world.apply(stack_with(w=widget(find={"get": "/wigdets", "pick": PICK})))

    assert "Check the path" in run.error and len(api.writes) == 2


@pytest.mark.parametrize(
    "name", ["x' || name!='x", "a\\", "`1`", 'q"', "a?b=c#d", "50%", "zoë ☃", "1.30", "${var.n}"]
)
def test_a_value_stays_a_value_in_expressions_paths_and_bodies(world, api, name):
    api.add(name="theirs")
    stack = stack_with(
        variables={"n": "unused"},
        w=widget(
            find={"get": "/widgets?q=${var.n}", "pick": "items[?name=='${var.n}']"},
            body={"name": "${var.n}"},
            ready="name == '${var.n}'",
        ),
    )

    applied(world, stack, {"n": name})

    assert dict(api.requests[0].url.params) == {"q": name}
    assert actions(world.destroy(stack, {"n": name}))
    assert api.effects == [("create", name), ("delete", name)]


@pytest.mark.parametrize(("id", "sent"), [("a/b?c", "a%2Fb%3Fc"), ("..", None)])
def test_an_id_from_the_server_cannot_lead_to_another_path(world, api, id, sent):
    stack = stack_with(w=widget(body={"slug": id}, id="slug"))
    applied(world, stack)

    assert world.destroy(stack).state != "succeeded"
    assert api.writes[1:] == ([f"DELETE /v1/widgets/{sent}"] if sent else [])


def test_an_old_and_a_new_object_on_pages_of_different_ages_are_read_again(world, api):
    api.new_id_on_update = True
    applied(world, stack_with(w=widget(body={"size": 1})))
    stack, old = paged(api, "link"), api.widgets[1] | {"state": "ready"}
    stack["resources"]["w"]["create"]["body"]["size"] = 2
    applied(world, stack)
    until = world.clock() + 20

    def with_the_old_one(request, serve):
        if "skip" not in request.url.params and world.clock() < until:
            page = serve()
            return httpx.Response(
                200, json={"items": [old]}, headers={"link": page.headers["link"]}
            )
        return None

    on_reads(api, with_the_old_one)

    assert actions(world.plan(stack)) == [] and world.clock() > until
