"""Everything that Moorage reads from its environment, checked once."""

import codecs
import hashlib
import io
import math
import os
import re
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import parse_qs, parse_qsl, unquote, urlsplit

import platformdirs

from ..credentials import remember
from ..errors import InvalidInput
from .endpoints import (
    VARIABLES,
    VISIBILITIES,
    checked_region,
    checked_url,
    is_ibm,
    read_endpoints_file,
)

# The Terraform provider's names for each setting. The first that is set wins.
ALIASES = {
    "api_key": ("IC_API_KEY", "IBMCLOUD_API_KEY", "BM_API_KEY", "BLUEMIX_API_KEY"),
    "region": ("IC_REGION", "IBMCLOUD_REGION", "BM_REGION", "BLUEMIX_REGION"),
    "visibility": ("IC_VISIBILITY", "IBMCLOUD_VISIBILITY"),
    "endpoints_file": ("IC_ENDPOINTS_FILE_PATH", "IBMCLOUD_ENDPOINTS_FILE_PATH"),
    "access_token": ("IC_IAM_TOKEN", "IBMCLOUD_IAM_TOKEN"),
    "refresh_token": ("IC_IAM_REFRESH_TOKEN", "IBMCLOUD_IAM_REFRESH_TOKEN"),
    "profile_id": ("IC_IAM_PROFILE_ID", "IBMCLOUD_IAM_PROFILE_ID"),
    "profile_name": ("IC_IAM_PROFILE_NAME", "IBMCLOUD_IAM_PROFILE_NAME"),
    "cr_token_file": ("IBMCLOUD_CR_TOKEN_FILENAME",),
    "timeout": ("IC_TIMEOUT", "IBMCLOUD_TIMEOUT"),
}
CREDENTIALS = ("api_key", "access_token", "refresh_token")
# Where IBM's SDKs look for the token with which a pod, or a Code Engine job, says what it is.
CR_TOKEN_FILES = (
    "/var/run/secrets/tokens/vault-token",
    "/var/run/secrets/tokens/sa-token",
    "/var/run/secrets/codeengine.cloud.ibm.com/compute-resource-token/token",
)
KUBERNETES_ENDPOINTS = ("default", "private", "vpe", "link")
# Set for the worker that a command starts on its private Redis.
EMBEDDED = "MOORAGE_EMBEDDED"
# Set for a guarded command: what the variables that the guard changed held before, as a query.
GUARDED = "MOORAGE_GUARDED"
# Set by the Compose file, which passes values on as they are written, with any quotes.
RAW_ENV = "MOORAGE_RAW_ENV"
# Calls in 10 s. IKS allows 200 from one address; the rest is left for people and other tools.
RATE_LIMIT = 150
READ_TIMEOUT_SECONDS = 60.0
WRITE_TIMEOUT_SECONDS = 150.0  # IKS has been seen to take 93 s over a pool create
_OWN_VARIABLE = re.compile(r"\b(MOORAGE|IC|IBMCLOUD|BM|BLUEMIX|FLOWER)_\w+")
_TYPOGRAPHIC_QUOTES = ("\u201c", "\u201e", "\u2018")


@dataclass(frozen=True, repr=False)
class Credentials:
    api_key: str = ""
    access_token: str = ""
    refresh_token: str = ""
    profile_id: str = ""  # a trusted profile to assume
    profile_name: str = ""  # in place of its id, with a compute resource token
    cr_token_file: str = ""  # holds that token, which stands in for a key

    def __repr__(self) -> str:
        return "Credentials(…)"


@dataclass(frozen=True)
class Settings:
    credentials: Credentials | None = field(default=None, repr=False)
    region: str = "us-south"
    visibility: str = "public"
    endpoints: Mapping[str, str] = field(default_factory=dict)  # by service, for every region
    regional_endpoints: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    endpoints_file: Path | None = None  # where regional_endpoints came from
    read_timeout: float = READ_TIMEOUT_SECONDS
    write_timeout: float = WRITE_TIMEOUT_SECONDS
    redis_url: str | None = field(default=None, repr=False)  # may hold a password
    home: Path = field(default_factory=lambda: platformdirs.user_data_path("moorage"))
    config_path: Path | None = None
    time_scale: float = 1.0
    rate_limit: int = RATE_LIMIT
    read_only: bool = False
    debug_http: bool = False
    kubernetes_endpoint: str = ""  # of a cluster's API server. Empty follows the visibility

    @classmethod
    def from_env(cls, env: Mapping[str, str] = os.environ) -> "Settings":
        """Raises InvalidInput, naming the variable. An empty variable counts as unset."""
        read = Reader(outside_guard(env))
        visibility = read.choice(ALIASES["visibility"], VISIBILITIES) or "public"
        region_variable, region = read.first(*ALIASES["region"])
        endpoints_file = read.path(*ALIASES["endpoints_file"])
        timeout = read.positive(*ALIASES["timeout"])
        return cls(
            credentials=_credentials(read),
            region=checked_region(region or "us-south", region_variable),
            visibility=visibility,
            endpoints={
                service: checked_url(url, variable)
                for service, variable in VARIABLES.items()
                if (url := read.text(variable))
            },
            regional_endpoints=read_endpoints_file(endpoints_file, visibility)
            if endpoints_file
            else {},
            endpoints_file=endpoints_file,
            read_timeout=timeout or READ_TIMEOUT_SECONDS,
            write_timeout=timeout or WRITE_TIMEOUT_SECONDS,
            redis_url=read.text("MOORAGE_REDIS_URL") or None,
            home=read.path("MOORAGE_HOME") or platformdirs.user_data_path("moorage"),
            config_path=read.path("MOORAGE_CONFIG"),
            time_scale=read.positive("MOORAGE_TIME_SCALE") or 1.0,
            rate_limit=math.ceil(read.positive("MOORAGE_RATE_LIMIT") or RATE_LIMIT),
            read_only=read.flag("MOORAGE_READ_ONLY"),
            debug_http=read.flag("MOORAGE_DEBUG_HTTP"),
            kubernetes_endpoint=read.choice(("MOORAGE_KUBERNETES_ENDPOINT",), KUBERNETES_ENDPOINTS),
        )

    def to_env(self, base: Mapping[str, str] = os.environ) -> dict[str, str]:
        """`base`, changed so that a process started with it has exactly these settings."""
        usual = (self.read_timeout, self.write_timeout) == (
            READ_TIMEOUT_SECONDS,
            WRITE_TIMEOUT_SECONDS,
        )
        provider = {
            **asdict(self.credentials or Credentials()),
            "region": self.region,
            "visibility": self.visibility,
            "endpoints_file": self.endpoints_file,
            "timeout": None if usual else self.write_timeout,
        }
        # Empty rather than absent, so that the process cannot fill one from a .env file.
        values = {
            **{name: None for names in ALIASES.values() for name in names},
            **{ALIASES[setting][0]: value for setting, value in provider.items()},
            **{name: self.endpoints.get(service) for service, name in VARIABLES.items()},
            GUARDED: None,
            "MOORAGE_REDIS_URL": self.redis_url,
            "MOORAGE_HOME": self.home,
            "MOORAGE_CONFIG": self.config_path,
            "MOORAGE_TIME_SCALE": self.time_scale,
            "MOORAGE_RATE_LIMIT": self.rate_limit,
            "MOORAGE_READ_ONLY": self.read_only,
            "MOORAGE_DEBUG_HTTP": self.debug_http,
            "MOORAGE_KUBERNETES_ENDPOINT": self.kubernetes_endpoint,
        }
        return {**base, **{name: str(value or "") for name, value in values.items()}}

    def override(self, service: str, region: str) -> str | None:
        return self.endpoints.get(service) or self.regional_endpoints.get(service, {}).get(region)

    def within_one_cloud(self, service: str, url: str) -> str:
        """Gives `url`. Raises InvalidInput if it is IBM's while another service's is not."""
        if self._other_cloud and is_ibm(url):
            raise InvalidInput(
                f"{VARIABLES[self._other_cloud[0][0]]} points at {self.cloud_label}, but "
                f"{VARIABLES[service]} would reach IBM Cloud itself. So that a rehearsal never "
                "touches production, point both at the same cloud."
            )
        return url

    @cached_property
    def cloud_id(self) -> str:
        """Which cloud this is: `ibm` at any visibility, otherwise a digest of the overrides."""
        return _digest(self._other_cloud) if self._other_cloud else "ibm"

    @property
    def cloud_label(self) -> str:
        if not self._other_cloud:
            return "IBM Cloud"
        return f"the cloud at {urlsplit(self._other_cloud[0][1]).netloc}"

    @cached_property
    def credentials_digest(self) -> str:
        """Tells two sets of credentials apart, and reveals neither."""
        return _digest(astuple(self.credentials)) if self.credentials else ""

    @cached_property
    def _other_cloud(self) -> list[tuple[str, str]]:
        overrides = set(self.endpoints.items())
        for service, by_region in self.regional_endpoints.items():
            if service not in self.endpoints:
                overrides.update((service, url) for url in by_region.values())
        return sorted((str(service), url) for service, url in overrides if not is_ibm(url))


def outside_guard(env: Mapping[str, str]) -> Mapping[str, str]:
    """Without a guard's redirection, under which the gateway would pass for another cloud."""
    before = dict(parse_qsl(env.get(GUARDED, ""), keep_blank_values=True))
    return {**env, **before} if before else env


def remember_environment(env: Mapping[str, str]) -> None:
    """Hides the credentials in the usual variables. Others are added as they are read."""
    names = [name for setting in CREDENTIALS for name in ALIASES[setting]]
    remember(*(env.get(name, "").strip().removeprefix("Bearer ") for name in names))
    remember(*(value for name, value in env.items() if name.startswith("MOORAGE_SECRET_")))
    with suppress(ValueError):
        redis = urlsplit(env.get("MOORAGE_REDIS_URL", "").strip())
        password = redis.password or ""
        remember(password, unquote(password))
        # A `+` is itself in a URL of Sentinels, and a space in any other.
        for options in map(parse_qs, (redis.query, redis.query.replace("+", "%2B"))):
            remember(*options.get("password", ()), *options.get("sentinel_password", ()))


def load_dotenv(path: Path = Path(".env"), env: MutableMapping[str, str] = os.environ) -> None:
    """Add a file's variables to `env`, if it exists. One already set, by any alias, wins."""
    if env.pop(RAW_ENV, ""):
        _read_as_written(env)
    try:
        data = path.read_bytes()
        utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
        if "\0" in text:
            raise UnicodeError
    except (FileNotFoundError, IsADirectoryError):  # a virtual environment is often named .env
        return
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Fix or remove it.") from None
    except UnicodeError:
        raise InvalidInput(f"{path} is not text. Save it as UTF-8.") from None

    taken = set(env).union(*(names for names in ALIASES.values() if any(map(env.get, names))))
    for name, value in dict(_assignments(text, path)).items():
        if name not in taken:
            # The file's own bytes, as a shell would pass them on whatever the locale is.
            env[os.fsdecode(name.encode())] = os.fsdecode(value.encode())


def _read_as_written(env: MutableMapping[str, str]) -> None:
    """Takes off quotes and comments, so that a line means what it would in a .env file."""
    for name, written in list(env.items()):
        if written.lstrip().startswith(("'", '"', *_TYPOGRAPHIC_QUOTES)) or "#" in written:
            env.update(_assignments(f"{name}={written}", Path("Compose's environment")))
        else:
            env[name] = written.strip()


def _assignments(text: str, path: Path) -> Iterator[tuple[str, str]]:
    """Values are literal, since a secret may hold `${`. Other programs' lines may have any form."""
    from dotenv.parser import parse_stream

    for name, value, (written, line), _ in parse_stream(io.StringIO(text, newline=None)):
        statement = written.lstrip()
        if name and value is not None and re.fullmatch(r"[\w.-]+", name):
            if not (_OWN_VARIABLE.match(name) and value.startswith(_TYPOGRAPHIC_QUOTES)):
                yield name, value
                continue
        elif statement.startswith("#") or statement.split() == ["export", name]:
            continue
        # Passed over, `MOORAGE_READ_ONLY: true` would leave production open to writes.
        if own := _OWN_VARIABLE.search(statement):
            line += written[: written.index(own[0])].count("\n")
            raise InvalidInput(
                f"{path}:{line}: {own[0][:60]} cannot be read. Write it as NAME=value, and check "
                "that any quotes on or above that line are plain ones, and closed."
            )


def _digest(value: object) -> str:
    return hashlib.sha256(f"moorage:{value!r}".encode()).hexdigest()[:12]


def _credentials(read: "Reader") -> Credentials | None:
    given = {name: read.credential(*ALIASES[name]) for name in CREDENTIALS}
    profile_id = read.text(*ALIASES["profile_id"])
    if any(given.values()):
        return Credentials(**given, profile_id=profile_id)
    name, file = read.text(*ALIASES["profile_name"]), read.path(*ALIASES["cr_token_file"])
    if not (profile_id or name):
        if file:
            raise InvalidInput(
                "IBMCLOUD_CR_TOKEN_FILENAME is set, but no trusted profile is. "
                "Set IBMCLOUD_IAM_PROFILE_ID or IBMCLOUD_IAM_PROFILE_NAME."
            )
        return None
    if not (file := file or next(filter(os.path.exists, CR_TOKEN_FILES), None)):
        return None
    return Credentials(profile_id=profile_id, profile_name=name, cr_token_file=str(file))


@dataclass(frozen=True, repr=False)
class Reader:
    """Each method raises InvalidInput for a bad value, naming the variable."""

    env: Mapping[str, str]

    def first(self, *names: str) -> tuple[str, str]:
        """The first of these variables that is set, and its value."""
        found = ((name, self.env.get(name, "").strip()) for name in names)
        return next((pair for pair in found if pair[1]), (names[0], ""))

    def text(self, *names: str) -> str:
        return self.first(*names)[1]

    def credential(self, *names: str) -> str:
        name, value = self.first(*names)
        value = value.removeprefix("Bearer ")  # as `ibmcloud iam oauth-tokens` prints it
        if not all("!" <= character <= "~" for character in value):
            raise InvalidInput(f"{name} holds a space or an unusual character. Copy it again.")
        return value

    def path(self, *names: str) -> Path | None:
        # Absolute, because the processes that Moorage starts run in another directory.
        value = self.text(*names)
        return Path(os.path.expanduser(value)).absolute() if value else None

    def choice(self, names: tuple[str, ...], choices: tuple[str, ...]) -> str:
        name, value = self.first(*names)
        if value and value.lower() not in choices:
            raise InvalidInput(f"{name} is {value[:40]!r}. Use one of: {', '.join(choices)}.")
        return value.lower()

    def flag(self, name: str) -> bool:
        on, off = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
        return self.choice((name,), on + off) in on

    def positive(self, *names: str) -> float | None:
        name, value = self.first(*names)
        if not value:
            return None
        try:
            number = float(value)
        except ValueError:
            number = math.nan
        if not 0 < number <= 1e6:
            raise InvalidInput(f"{name} is {value[:40]!r}. Use a number above 0, up to a million.")
        return number
