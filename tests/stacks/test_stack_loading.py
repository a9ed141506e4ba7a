import json
from textwrap import dedent, indent

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.errors import InvalidInput
from moorage.stacks import limits
from moorage.stacks.loader.loading import load_file, load_object, load_text, read_var_file
from moorage.stacks.templates.references import UNKNOWN, references, resolve, sole_reference

VPC = "kind: ibm_is_vpc, name: net"
POOL = "kind: ibm_container_worker_pool, cluster: c, machine_type: m, size_per_zone: 1"
POOL += ", worker_pool_name: p"
ZONED = f"{POOL}, zones: [{{zone: dal10}}]"
RULE = "kind: ibm_is_security_group_rule, group: g, direction: inbound"
texts = st.text(alphabet="${}[]\"'\\. a0é\n", max_size=8) | st.sampled_from(
    ["each.key", "${var.x}"]
)


def stack(resources, top=""):
    return f"stack: s\nresources:\n{indent(dedent(resources).strip(), '  ')}\n{top}\n"


def load(resources, top="", **variables):
    return load_text(stack(resources, top), variables)


def refusal(text, **variables):
    with pytest.raises(InvalidInput) as caught:
        load_text(text, variables)
    return str(caught.value)


def manifest(body):
    return "m:\n  kind: kubernetes_manifest\n  cluster: c\n  manifest:\n" + indent(
        dedent(body).strip(), "    "
    )


def secret(value):
    return manifest(
        f"apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\nstringData:\n  key: {value}"
    )


@pytest.fixture(params=["libyaml", "python"])
def either_parser(request, monkeypatch):
    if request.param == "python":
        monkeypatch.delattr(yaml, "CSafeLoader", raising=False)


LABELLED = f"p: {{{POOL}, labels: {{a: 1.30, b: 0012, on: no, c: 😀}}}}"
LABELS = {"a": "1.30", "b": "0012", "on": "no", "c": "😀"}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"---\n# 注釈\n---\n{text}---\n",
        lambda text: (
            "x-base: &b {cluster: c, hardware: shared}\n"
            + text.replace("cluster: c", "<<: *b").replace(", hardware: shared", "")
        ),
    ],
)
def test_scalars_keep_their_text_however_the_file_is_saved(save, either_parser):
    attributes = load_text(save(stack(LABELLED))).resources["p"].attributes
    assert (attributes["labels"], attributes["cluster"]) == (LABELS, "c")


def test_json_keeps_numbers_as_written_and_may_hold_tabs_and_escapes():
    data = yaml.load(stack(LABELLED), yaml.BaseLoader)
    text = json.dumps(data, indent="\t").replace('"1.30"', "1.30")
    assert load_text(text).resources["p"].attributes["labels"] == LABELS
    assert refusal(text.replace("machine_type", "machinetype")).startswith("line 7: ")


@settings(derandomize=True, deadline=None, max_examples=150)
@given(texts, texts)
def test_any_key_and_variable_text_survives_beside_a_reference(key, value):
    vpc = {"kind": "ibm_is_vpc", "name": "n", "for_each": "${var.keys}"}
    rule = {"kind": "ibm_is_security_group_rule", "direction": "inbound", "for_each": "${var.keys}"}
    rule["group"] = "${var.x}${a[each.key].id}${each.key}"
    variables = {"keys": [key], "x": "default"}
    loaded = load_object(
        {"stack": "s", "variables": variables, "resources": {"b": rule, "a": vpc}}, {"x": value}
    )
    first, second = loaded.resources.values()
    assert second.needs == [first.address]
    found = resolve(second.attributes["group"], {first.address: {"id": "ID"}}.__getitem__)
    assert found == f"{value}ID{key}"


def test_a_sole_reference_keeps_its_type_and_an_unknown_one_stays_in_place():
    lookup = {"a": {"n": [3]}, "b[x].zones[dal10]": UNKNOWN}.__getitem__
    value = ["${a.n[0]}", "n${a.n[0]}", "x${b[x].zones[dal10].id}", "$${a.n}"]
    assert resolve(value, lookup) == [3, "n3", UNKNOWN, "${a.n}"]
    assert references(value) == {"a", "b[x].zones[dal10]"}
    assert [sole_reference(each) for each in value] == ["a", None, None, None]
    with pytest.raises(InvalidInput, match="the list has 1 items"):
        resolve("${a.n[1]}", lookup)


@pytest.mark.parametrize("written", ["[a, b]", '["a", "b"]', "{a: 1, b: 2}"])
@pytest.mark.parametrize("default", ["null", "[]"])
def test_for_each_takes_a_collection_from_the_command_line(written, default):
    loaded = load(
        f'v: {{{VPC}, for_each: "${{var.x}}"}}', f"variables: {{x: {default}}}", x=written
    )
    assert list(loaded.resources) == ["v[a]", "v[b]"]


def test_zones_inherit_from_their_pool_and_whoever_needs_the_pool_waits_for_them():
    loaded = load(f"""
        after: {{{VPC}, depends_on: [p]}}
        p: {{{ZONED}, for_each: [a], adopt: yes, protect: "true", moved_from: old,
             timeout: 1h30m, timeouts: {{delete: 5m}}}}
        zone: {{{RULE}, remote: "${{p[a].zones[dal10].id}}"}}
    """).resources
    zone = loaded["p[a].zones[dal10]"]
    assert loaded["after"].needs == ["p[a]", zone.address]
    assert loaded["zone"].needs == [zone.address]
    assert (zone.needs, zone.adopt, zone.protect) == (["p[a]"], True, True)
    assert zone.moved_from == "old[a].zones[dal10]"
    assert zone.timeouts == {"create": 5400, "update": 5400, "delete": 300}


def test_instances_can_be_moved_from_single_resources():
    loaded = load(f'v: {{{VPC}, for_each: [a], moved_from: "old_${{each.key}}"}}')
    assert loaded.resources["v[a]"].moved_from == "old_a"


def test_a_subnet_waits_only_for_the_prefix_that_holds_it():
    loaded = load("""
        s: {kind: ibm_is_subnet, name: s, vpc: v, zone: z, ipv4_cidr_block: 10.1.0.0/24}
        p: {kind: ibm_is_vpc_address_prefix, name: p, vpc: v, zone: z, cidr: "${each.key}",
            for_each: [10.0.0.0/16, 10.1.0.0/16]}
    """)
    assert loaded.resources["s"].needs == ["p[10.1.0.0/16]"]


def test_null_leaves_an_attribute_out_but_a_bare_protocol_block_is_kept():
    attributes = load(f"r: {{{RULE}, remote: null, tcp: null}}").resources["r"].attributes
    assert attributes == {"group": "g", "direction": "inbound", "tcp": None}


def test_a_reference_is_tolerated_where_a_model_moves_it():
    loaded = load(f"""
        a: {{{RULE}}}
        b: {{{RULE}, tcp: {{port_min: 1, port_max: "${{a.port_max}}"}}}}
    """)
    assert loaded.resources["b"].needs == ["a"]


@pytest.mark.parametrize(
    ("resources", "line", "words"),
    [
        ("v: {kind: ibm_is_vpc, Name: net}", 3, "Did you mean 'name'?"),
        ("v: {kind: ibm_is_vcp}", 3, "Did you mean 'ibm_is_vpc'?"),
        ("v: {type: ibm_is_vpc}", 3, "Write `kind` for `type`"),
        (f"v: {{{POOL}, zone: []}}", 3, "Did you mean 'zones'?"),
        (f"v: {{{VPC}}}\nv: {{{VPC}}}", 4, "Duplicate key 'v', first on line 3"),
        ("v:\n\tkind: ibm_is_vpc", 4, "Indent with spaces"),
        (f"v: {{{VPC}, tags: [${{a.id}}]}}", 3, "a reference needs quotes"),
        (f"v: {{{VPC}, timeout: 90}}", 3, "with its unit"),
        (f"v: {{{VPC}, adopt: maybe}}", 3, "true or false"),
        (f"v: {{{VPC}, ignore_changes: [nmae]}}", 3, "Did you mean 'name'?"),
        (f"v: {{{VPC}, moved_from: v}}", 3, "still in this file"),
        (f"v: {{{VPC}, for_each: [a, a]}}", 3, "twice"),
        (f"v: {{{RULE}, tcp: {{port_min: x, port_max: 1}}}}", 3, "port_min must be a whole"),
        (f"v: {{{RULE}, remote: “x”}}", 3, "typographic quotes"),
        (f'v: {{{RULE}, remote: "${{secret.A}}"}}', 3, "inline Kubernetes Secret"),
        (f'v: {{{RULE}, remote: "${{upper(x)}}"}}', 3, "no functions"),
        (f'net: {{{VPC}}}\nv: {{{RULE}, remote: "${{nett.id}}"}}', 4, "Did you mean 'net'?"),
        (f'n: {{{VPC}}}\nv: {{{RULE}, remote: "${{n.crm}}"}}', 4, "Did you mean 'crn'?"),
        (f'n: {{{VPC}, for_each: [ab]}}\nv: {{{RULE}, remote: "${{n[ac].id}}"}}', 4, "'n[ab]'"),
        (f"a: {{{VPC}, depends_on: b}}\nb: {{{VPC}, depends_on: a}}", 3, "a -> b -> a"),
        (f'v: {{{POOL}, labels: {{"$secret": x}}}}', 3, "reserved"),
        ("m: {kind: kubernetes_manifest, cluster: c, files: [a.yaml]}", 3, "cannot use `files`"),
    ],
)
def test_a_mistake_gives_one_error_with_line_and_fix(resources, line, words, either_parser):
    message = refusal(stack(resources))
    assert message.startswith(f"line {line}: ")
    assert words in message
    assert "\n" not in message


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("stack:\xa0s\nregion: r\n", "line 1: A no-break space"),
        ('// note\n{\n  "stack": "s"\n}', "line 1: Not valid JSON"),
        ('{\n  // note\n  "stack": "s"\n}', "line 2: Not valid JSON"),
    ],
)
def test_a_syntax_error_names_its_cause(text, start):
    assert refusal(text).startswith(start)


def test_an_empty_value_in_a_variable_file_does_not_fall_back_to_the_default(tmp_path):
    (tmp_path / "vars.yaml").write_text("a: 1\nsize:\n")
    with pytest.raises(InvalidInput, match=":2: 'size' has no value"):
        read_var_file(tmp_path / "vars.yaml")


def test_hcl_is_recognised():
    assert "moorage import" in refusal('resource "ibm_is_vpc" "v" {\n  name = "v"\n}\n')


def test_all_errors_come_together_and_once_for_a_for_each():
    text = stack(f"v: {{{VPC}, tgas: [], for_each: [a, b]}}", "regoin: x\nvariables: {size: null}")
    message = refusal(text, sise="1")
    assert [line.split(":")[0] for line in message.splitlines()] == [
        f"line {number}" for number in (3, 4, 5, 5)
    ]
    assert "Did you mean 'size'?" in message


def test_manifests_get_the_types_that_kubernetes_expects_also_through_variables(tmp_path):
    (tmp_path / "vars.yaml").write_text('n: 3\nquoted: "4"\n')
    body = """
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: d, labels: {n: "${var.n}", on: no}, annotations: {j: "${var.j}"}}
        spec: {replicas: "${var.n}", paused: no, mode: 0644, text: "${var.quoted}",
               minReadySeconds: "5", containers: [{args: [1.30], env: [{name: A, value: true}]}]}
    """
    variables = read_var_file(tmp_path / "vars.yaml") | {"j": '{"a": 1}'}
    loaded = load(manifest(body), "variables: {n: null, quoted: null, j: null}", **variables)
    found = loaded.resources["m"].attributes["manifest"]
    assert found["metadata"]["labels"] == {"n": "3", "on": "no"}
    assert found["metadata"]["annotations"] == {"j": '{"a": 1}'}
    assert found["spec"] == {
        "replicas": 3,
        "paused": False,
        "mode": 420,
        "text": "4",
        "minReadySeconds": 5,
        "containers": [{"args": ["1.30"], "env": [{"name": "A", "value": "true"}]}],
    }


def test_files_are_inlined_untouched_and_a_literal_secret_draws_a_warning(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
        "stringData:\n  a: ${secret.X}\n  b: 0012\n---\n"
    )
    path = tmp_path / "stack.yaml"
    path.write_text(stack("m: {kind: kubernetes_manifest, cluster: c, files: [s.yaml]}"))
    loaded = load_file(path)
    [document] = resolve(loaded.resources["m"].attributes["documents"], {}.__getitem__)
    assert document["stringData"] == {"a": "${secret.X}", "b": "0012"}
    [warning] = loaded.warnings
    assert "s.yaml:5: " in warning
    assert "stored" in warning
    assert "${secret.NAME}" in warning
    assert not loaded.uses_secrets


def test_a_secret_becomes_a_marker_without_a_warning():
    loaded = load(secret("a${secret.KEY}"))
    found = resolve(loaded.resources["m"].attributes["manifest"], {}.__getitem__)
    assert found["stringData"] == {"key": {"$secret": ["a", {"name": "KEY"}]}}
    assert (loaded.uses_secrets, loaded.warnings) == (True, [])


@pytest.mark.parametrize(
    "value", ["a${hunter2}", "${m.hunter2}", "${hunter2", "*hunter2", "!hunter2 x", "[hunter2]"]
)
def test_an_error_never_shows_a_secret_value(value, either_parser):
    assert "hunter2" not in refusal(stack(secret(value)))


def test_a_long_chain_needs_no_recursion():
    chain = {
        f"v{n}": {"kind": "ibm_is_vpc", "name": "v", "depends_on": [f"v{n + 1}"] * (n < 2999)}
        for n in range(3000)
    }
    assert list(load_object({"stack": "s", "resources": chain}).resources) == list(chain)[::-1]


def keys(count):
    return str(list(range(count)))


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(15))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (lambda: BOMB, "Aliases expand"),
        (lambda: "a: " + "[" * 5000, "nested"),
        (lambda: "[" * 5000 + "]" * 5000, "nested"),
        (lambda: "#" * (limits.FILE_BYTES + 1), "16 MiB"),
        (lambda: stack(f"v: {{{VPC}, for_each: {keys(50_001)}}}"), "50,000 resources"),
        (lambda: stack(f"v: {{{VPC}, for_each: {keys(2000)}, tags: {keys(2000)}}}"), "values"),
    ],
)
def test_input_past_a_limit_is_refused(text, words):
    assert words in refusal(text())
