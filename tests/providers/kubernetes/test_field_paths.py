"""The field paths of `ignore_changes`, however they are spelled."""

import pytest

from moorage.errors import InvalidInput
from moorage.providers.kubernetes.field_paths import FieldPath
from support.kube_stacks import config_map, document, stack_of
from support.world import load


def hooks(first, second):
    webhooks = [{"name": "a.example.com", "policy": first}, {"name": "b", "policy": second}]
    return document("Hooks", "system:mesh", webhooks=webhooks)


@pytest.mark.parametrize(
    ("path", "result"),
    [
        ("webhooks[*].policy", hooks("live", "live")),
        ("webhooks[].policy", hooks("live", "live")),
        ("webhooks.*.policy", hooks("live", "live")),
        ("webhooks.policy", hooks("live", "live")),
        ("webhooks", hooks("live", "live")),
        ("manifest.webhooks[1].policy", hooks("file", "live")),
        ("/webhooks/1/policy", hooks("file", "live")),
        ("webhooks[a.example.com].policy", hooks("live", "file")),
        ('.webhooks[name="a.example.com"].policy', hooks("live", "file")),
        ("Hooks/system:mesh:webhooks[b].policy", hooks("file", "live")),
        ("Hooks/other:webhooks", hooks("file", "file")),
        ("Deployment:webhooks", hooks("file", "file")),
    ],
)
def test_a_path_keeps_the_live_value(path, result):
    assert FieldPath.parse(path).as_live(hooks("file", "file"), hooks("live", "live")) == result


@pytest.mark.parametrize(
    "path", ["data.a.b/c", 'data["a.b/c"]', "data[a.b/c]", "/data/a.b~1c", "stringData.a.b/c"]
)
def test_a_key_may_have_dots_and_stays_away_if_it_was_removed(path):
    wanted, live = config_map(**{"a.b/c": "1", "a": "1"}), config_map(a="2")

    assert FieldPath.parse(path).as_live(wanted, live) == config_map(a="1")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("dtaa.mode", "No object of this resource has such a field"),
        ("Secret:data", "No object of this resource has such a field"),
        ("namespce", "namespace"),
        ("metadata.name", "Name a field that can change"),
        ("data[mode", "Write a field's path"),
    ],
)
def test_a_wrong_path_is_refused_when_the_stack_is_read(path, message):
    with pytest.raises(InvalidInput, match=message):
        load(stack_of(config_map(mode="a"), ignore_changes=[path]))
