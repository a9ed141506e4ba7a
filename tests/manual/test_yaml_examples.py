"""Every YAML example in the manual loads as what it is: a stack, a rollout, the service's file,
or a part of a stack."""

import pytest
import yaml

from moorage import load_file
from moorage.service.configuration.loading import Configuration, load_configuration
from support.manual import PAGES

# By their first key: these are another program's.
NOT_OURS = {"containers", "rule_files"}
FROM_THE_TUTORIAL = "kind: silence"  # which has its own test
EXAMPLES = {
    f"{page}:{number}": text
    for page in PAGES.values()
    for number, text in enumerate(page.blocks("yaml"), 1)
    if next(iter(yaml.safe_load(text))) not in NOT_OURS and FROM_THE_TUTORIAL not in text
}
ISTIO = """
{apiVersion: apps/v1, kind: Deployment, metadata: {name: istiod}, spec: {replicas: 1}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: istiod}
webhooks: [{name: validation.istio.io, failurePolicy: Ignore}]
"""


def whole(text):
    """A part of a stack goes into the first stack of a page."""
    part = yaml.safe_load(text)
    if part.keys() & {"stack", "rollout"}:
        return text
    if "job" in part:
        stack = yaml.safe_load(EXAMPLES["docs/http-resources.md:1"])
        stack["resources"]["silence"] |= part
    else:
        if "manifest" in part:
            part = {"part": {"kind": "kubernetes_manifest", "cluster": "shop", **part}}
        stack = yaml.safe_load(EXAMPLES["docs/stack-files.md:1"])
        stack["resources"] |= part.get("resources", part)
    return yaml.safe_dump(stack)


@pytest.fixture
def folder(tmp_path):
    """With the files that the examples name."""
    (tmp_path / "manifests").mkdir()
    for name in ("crds", "operator", "manifests/backups"):
        metadata = {"name": name.replace("/", "-")}
        config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(config_map))
    (tmp_path / "istio.yaml").write_text(ISTIO)
    (tmp_path / "silence.yaml").write_text(EXAMPLES["docs/http-resources.md:1"])
    return tmp_path


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_loads(folder, name):
    text, path = EXAMPLES[name], folder / "example.yaml"
    if yaml.safe_load(text).keys() <= Configuration.model_fields.keys():
        path.write_text(text)
        assert load_configuration(path) != Configuration() or "# the default" in text
    else:
        path.write_text(whole(text))
        assert load_file(path)
