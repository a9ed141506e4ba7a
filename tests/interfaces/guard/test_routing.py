"""Where the provider is pointed, and which set-ups are refused. No call is made."""

import json

import pytest

from moorage.config.settings import Settings
from moorage.errors import InvalidInput
from moorage.interfaces.guard.process.project import Project, StateUnread
from moorage.interfaces.guard.process.routing import route

IKS, VPC = "IBMCLOUD_CS_API_ENDPOINT", "IBMCLOUD_IS_NG_API_ENDPOINT"
FILE = "IBMCLOUD_ENDPOINTS_FILE_PATH"
LOCK = 'provider "registry.terraform.io/ibm-cloud/ibm" {\n  version = "%s"\n}'


@pytest.fixture
def routed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened = []

    def routed(tf="", *, single=False, regions=(), lock="2.5.0", file=None, name="main.tf", **env):
        (tmp_path / name).write_text(tf)
        (tmp_path / ".terraform.lock.hcl").write_text(LOCK % lock)
        settings = Settings.from_env(env | ({FILE: file} if file else {}))
        routing = route(settings, Project(["terraform", "apply"], env), tmp_path, regions, single)
        opened.extend(routing.ports)
        by_url = {port.url: port.upstream for port in routing.ports}
        document = json.loads((tmp_path / "endpoints.json").read_text())

        def upstream(variable, visibility="public", region="us-south"):
            url = routing.variables.get(variable) or document[variable][visibility][region]
            assert url.startswith("http://127.0.0.1:")
            return by_url[url]

        upstream.variables, upstream.document = routing.variables, document
        return upstream

    yield routed
    for port in opened:
        port.listener.close()


def block(**arguments):
    return 'provider "ibm" {\n' + "".join(f"  {n} = {v}\n" for n, v in arguments.items()) + "}\n"


def test_each_region_and_visibility_has_its_own_port(routed):
    upstream = routed(block(region='"xx-new"'))

    assert upstream(VPC, "public", "eu-de").url == "https://eu-de.iaas.cloud.ibm.com/v1"
    assert upstream(VPC, "private", "xx-new").url == "https://xx-new.private.iaas.cloud.ibm.com/v1"
    assert upstream(IKS, "private", "jp-tok").url.startswith("https://private.jp-tok.containers.")
    assert not {IKS, VPC} & upstream.variables.keys()


def test_the_users_file_is_kept_and_followed(routed, tmp_path):
    own = "https://vpe.eu-de.private.iaas.cloud.ibm.com/v1"
    users = {VPC: {"private": {"eu-de": own}}, "IBMCLOUD_KP_API_ENDPOINT": {"public": {"a": "b"}}}
    (tmp_path / "mine.json").write_text(json.dumps(users))

    upstream = routed(block(endpoints_file_path='"mine.json"'), file="mine.json")

    assert upstream(VPC, "private", "eu-de").url == own
    assert upstream.document["IBMCLOUD_KP_API_ENDPOINT"] == {"public": {"a": "b"}}


def test_a_moorage_command_inside_sees_the_users_own_endpoints(routed):
    env = {IKS: "http://127.0.0.1:9/global", VPC: "http://127.0.0.1:9/v1"}

    inside = Settings.from_env(env | dict(routed(**env).variables))

    assert inside == Settings.from_env(env)


def test_a_rehearsal_never_reaches_ibm_through_the_other_service(routed):
    assert "never touches production" in routed(**{IKS: "http://127.0.0.1:9"})(VPC).problem


@pytest.mark.parametrize(
    ("tf", "options"),
    [
        (block(region='"eu-de" # not "us-south"'), {}),
        ("\ufeff" + block(region='"eu-de"').replace("\n", "\r\n"), {}),
        ('provider ibm { region = "eu-de" }\n/* ' + block(region='"us-east"') + "*/", {}),
        (block(ibmcloud_api_key='"${var.a}//}"', region='"eu-de"'), {}),
        (block(region="var.region"), {"regions": ["eu-de"]}),
        (block(), {"IC_REGION": "eu-de"}),
        ("", {"IC_REGION": "eu-de"}),
        ('{"provider": {"ibm": [{"region": "eu-de"}]}}', {"name": "main.tf.json"}),
    ],
)
def test_the_single_region_is_the_providers(routed, tf, options):
    upstream = routed(tf, single=True, lock="1.19.0", **options)

    assert upstream(VPC).url == "https://eu-de.iaas.cloud.ibm.com/v1"
    assert "https://" in upstream.variables[VPC]


@pytest.mark.parametrize(
    ("tf", "options", "advice"),
    [
        (block(region='"eu-de"') + block(), {"single": True}, "eu-de and us-south"),
        (block(region='"eu-de"'), {"single": True, "regions": ["eu-gb"]}, "eu-de and eu-gb"),
        (block(region="var.a"), {"single": True, "IC_REGION": "eu-de"}, "Add --region"),
        (block(region="var.a") * 2, {"single": True, "regions": ["eu-de"]}, "for one region"),
        ("", {"single": True}, "Add --region"),
        (block(visibility='"public-and-private"'), {}, "add --single-region"),
        ("", {"IC_VISIBILITY": "public-and-private"}, "add --single-region"),
        ("", {"lock": "1.33.1"}, "Version 1.33"),
        (block(endpoints_file_path='"mine.json"'), {}, "--endpoints-file .*mine.json"),
        (block(endpoints_file_path="var.file"), {}, "--endpoints-file FILE"),
    ],
)
def test_a_set_up_that_would_be_misrouted_is_refused(routed, tf, options, advice):
    with pytest.raises(InvalidInput, match=advice):
        routed(tf, **options)


def test_a_scope_is_the_folder_and_its_workspace(tmp_path):
    project = Project(["/opt/tofu", f"-chdir={tmp_path}", "apply"], {})
    assert project.scope.endswith(f":{tmp_path} (default)")
    (tmp_path / ".terraform").mkdir()
    (tmp_path / ".terraform" / "environment").write_text("staging")

    assert project.scope.endswith("(staging)")
    assert Project(project.command, {"TF_WORKSPACE": "prod"}).scope.endswith("(prod)")


@pytest.mark.parametrize(
    "project",
    [
        Project(["terragrunt", "apply"], {}),
        Project(["terraform", "apply", "-state=other.tfstate"], {}),
        Project(["terraform", "apply"], {"TF_CLI_ARGS_apply": "-state other.tfstate"}),
        Project(["make"], {}, ["/bin/sh", "-c", "exit 1"]),
        Project(["make"], {}, ["/bin/echo", "Initializing..."]),
    ],
)
def test_a_state_that_may_not_be_the_commands_counts_as_unread(project):
    with pytest.raises(StateUnread):
        project.state_ids()
