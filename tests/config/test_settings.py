import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from moorage.config import settings as module
from moorage.config.endpoints import VARIABLES
from moorage.config.settings import ALIASES, load_dotenv
from moorage.errors import InvalidInput
from moorage.sdk.registry import APIS

SIMULATOR = {"IBMCLOUD_CS_API_ENDPOINT": "http://127.0.0.1:8000/global/"}


class Settings(module.Settings):
    def endpoint(self, service, region):
        return APIS[service].address(self, region)


@pytest.mark.parametrize(
    ("service", "visibility", "region", "host"),
    [
        ("iam", "public", "eu-de", "iam.cloud.ibm.com"),
        ("iam", "private", "us-east", "private.us-east.iam.cloud.ibm.com"),
        ("iam", "public-and-private", "eu-de", "private.iam.cloud.ibm.com"),
        ("iks", "public", "eu-de", "containers.cloud.ibm.com/global"),
        ("iks", "private", "br-sao", "private.br-sao.containers.cloud.ibm.com/global"),
        ("iks", "public-and-private", "br-sao", "containers.cloud.ibm.com/global"),
        ("vpc", "public", "eu-de", "eu-de.iaas.cloud.ibm.com/v1"),
        ("vpc", "public-and-private", "eu-de", "eu-de.private.iaas.cloud.ibm.com/v1"),
        (
            "tagging",
            "private",
            "eu-de",
            "tags.private.us-south.global-search-tagging.cloud.ibm.com",
        ),
        ("resource_manager", "public", "eu-de", "resource-controller.cloud.ibm.com"),
    ],
)
def test_endpoints_are_the_providers(service, visibility, region, host):
    settings = Settings.from_env({"IBMCLOUD_VISIBILITY": visibility})
    assert settings.endpoint(service, region) == f"https://{host}"
    assert settings.cloud_id == "ibm"


@pytest.mark.parametrize("region", ["other.invalid/", "us-south.x", "us-south\n", "", "US-South"])
def test_only_a_regions_name_enters_a_host_name(region):
    with pytest.raises(InvalidInput, match="us-south or eu-de"):
        Settings().endpoint("vpc", region)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("IC_REGION", "a b"),
        ("IC_VISIBILITY", "secret"),
        ("IC_TIMEOUT", "soon"),
        ("MOORAGE_TIME_SCALE", "0"),
        ("MOORAGE_TIME_SCALE", "nan"),
        ("MOORAGE_READ_ONLY", "ture"),
        ("IBMCLOUD_API_KEY", "hunter22 x"),
        ("IBMCLOUD_CS_API_ENDPOINT", "https://me:hunter22@host"),
        ("IBMCLOUD_CS_API_ENDPOINT", "https://host:port"),
        ("IBMCLOUD_IAM_API_ENDPOINT", "http://iam.cloud.ibm.com"),
        ("IBMCLOUD_ENDPOINTS_FILE_PATH", "no-such-file.json"),
    ],
)
def test_a_bad_value_names_its_variable_and_shows_no_secret(name, value):
    with pytest.raises(InvalidInput, match=name) as failure:
        Settings.from_env({name: value})
    assert "hunter22" not in str(failure.value)


def test_the_first_alias_wins_and_secrets_stay_out_of_the_repr():
    env = {"IC_API_KEY": "first", "IBMCLOUD_API_KEY": "b", "MOORAGE_REDIS_URL": "redis://:first@h"}
    settings = Settings.from_env(env)
    assert settings.credentials.api_key == "first"
    assert "first" not in f"{settings} {settings.credentials} {settings.credentials_digest}"


def test_another_cloud_has_its_own_id_and_cannot_be_mixed_with_ibms():
    settings = Settings.from_env({**SIMULATOR, VARIABLES["iam"]: "https://iam.cloud.ibm.com"})
    staging = Settings.from_env({VARIABLES["iam"]: "https://iam.test.cloud.ibm.com"})
    assert len({"ibm", settings.cloud_id, staging.cloud_id}) == 3
    assert settings.endpoint("iks", "us-south") == "http://127.0.0.1:8000/global"
    for service in ("iam", "vpc", "tagging", "resource_manager"):
        with pytest.raises(InvalidInput, match=VARIABLES[service]):
            settings.endpoint(service, "us-south")


def test_a_variable_beats_the_endpoints_file_which_beats_the_default(tmp_path):
    url = "https://file.cloud.ibm.com"
    file = tmp_path / "endpoints.json"
    file.write_text(json.dumps({name: {"public": {"eu-de": url}} for name in VARIABLES.values()}))
    env = {"IC_ENDPOINTS_FILE_PATH": str(file), VARIABLES["iks"]: "https://env.cloud.ibm.com"}
    settings = Settings.from_env(env)
    assert settings.endpoint("iks", "eu-de") == "https://env.cloud.ibm.com"
    assert settings.endpoint("vpc", "eu-de") == url
    assert settings.endpoint("vpc", "eu-gb") == "https://eu-gb.iaas.cloud.ibm.com/v1"
    for content in ("{", "[]", json.dumps({VARIABLES["iam"]: "x"})):
        file.write_text(content)
        with pytest.raises(InvalidInput, match="endpoints file"):
            Settings.from_env(env)


def test_a_child_process_gets_these_settings_whatever_the_environment_holds(tmp_path):
    settings = Settings.from_env({**SIMULATOR, "BM_API_KEY": "rehearsal", "IC_TIMEOUT": "5"})
    env = settings.to_env({"IBMCLOUD_API_KEY": "production", "MOORAGE_READ_ONLY": "1"})
    (tmp_path / ".env").write_text(f"{VARIABLES['vpc']}=https://other.invalid\nIC_IAM_TOKEN=t")
    load_dotenv(tmp_path / ".env", env)
    assert Settings.from_env(env) == settings
    assert "production" not in env.values()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dotenv_file_yields_to_real_variables_under_any_alias(tmp_path, encoding):
    text = 'IC_REGION=eu-de\r\nexport IC_API_KEY=file\r\nA=file\r\nB="x${A}"\r\n'
    (tmp_path / ".env").write_bytes(text.encode(encoding))
    env = {"IBMCLOUD_API_KEY": "real", "A": "real"}
    load_dotenv(tmp_path / ".env", env)
    assert env == {"IBMCLOUD_API_KEY": "real", "A": "real", "IC_REGION": "eu-de", "B": "x${A}"}


def test_a_dotenv_that_is_absent_or_a_folder_is_ignored_and_a_binary_one_is_named(tmp_path):
    env = {}
    load_dotenv(tmp_path / ".env", env)
    load_dotenv(tmp_path, env)
    assert env == {}
    (tmp_path / ".env").write_bytes(b"\x80\x00")
    with pytest.raises(InvalidInput, match="UTF-8"):
        load_dotenv(tmp_path / ".env", env)


@pytest.mark.parametrize(
    "written",
    [
        "MOORAGE_READ_ONLY: true",
        "MOORAGE_READ_ONLY true",
        "MOORAGE_READ_ONLY",
        "set MOORAGE_READ_ONLY=1",
        '$env:MOORAGE_READ_ONLY = "1"',
        'MOORAGE_READ_ONLY="1',
        "MOORAGE_READ_ONLY=\u201c1\u201d",
    ],
)
def test_a_setting_that_a_dotenv_file_spells_wrongly_is_refused_not_passed_over(tmp_path, written):
    (tmp_path / ".env").write_text(f"IC_API_KEY=key\n\n{written}\n", "utf-8")
    with pytest.raises(InvalidInput, match=r"\.env:3: MOORAGE_READ_ONLY cannot be read"):
        load_dotenv(tmp_path / ".env", {})


def test_comments_and_other_programs_lines_in_a_dotenv_file_do_no_harm(tmp_path):
    text = "# MOORAGE_HOME: old\nsource other.sh\nIC_REGION=eu-de # IC_TIMEOUT\nexport IC_REGION\n"
    (tmp_path / ".env").write_text(text)
    env = {}
    load_dotenv(tmp_path / ".env", env)
    assert env == {"IC_REGION": "eu-de"}


def test_a_dotenv_value_keeps_its_bytes_in_an_ascii_locale(tmp_path):
    (tmp_path / ".env").write_bytes(b"MOORAGE_SECRET_A=caf\xc3\xa9")
    program = (
        "import os; from moorage.config.settings import load_dotenv; load_dotenv();"
        "os.write(1, os.environb[b'MOORAGE_SECRET_A'])"
    )
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=env)
    assert printed == b"caf\xc3\xa9"


def test_every_variable_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    names = set(Settings().to_env({})).union(*ALIASES.values())
    assert names - set(re.findall(r"`(\w+)`", page)) == set()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("pa$word", "pa$word"),
        ("'pa$word'", "pa$word"),
        ('"a ${b} #c"', "a ${b} #c"),
        ("pa#word", "pa#word"),
        ("1 # for the audit", "1"),
        ("it's ", "it's"),
    ],
)
def test_a_value_that_compose_passes_as_written_means_what_it_would_in_a_file(
    tmp_path, written, meant
):
    env = {"MOORAGE_RAW_ENV": "1", "MOORAGE_SECRET_A": written}

    load_dotenv(tmp_path / ".env", env)

    assert env == {"MOORAGE_SECRET_A": meant}
