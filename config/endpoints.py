"""The variables that override IBM's addresses, and the checks on an address.

They are here, and not with the provider, because every process needs `Settings.cloud_id`. No other
API's address may join them: that id is part of every ownership key.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from ..errors import InvalidInput

VARIABLES = {
    "iam": "IBMCLOUD_IAM_API_ENDPOINT",
    "iks": "IBMCLOUD_CS_API_ENDPOINT",
    "vpc": "IBMCLOUD_IS_NG_API_ENDPOINT",
    "tagging": "IBMCLOUD_GT_API_ENDPOINT",
    "resource_manager": "IBMCLOUD_RESOURCE_MANAGEMENT_API_ENDPOINT",
}
VISIBILITIES = ("public", "private", "public-and-private")

_REGION = re.compile(r"[a-z]{2,8}-[a-z0-9]{2,16}(-[a-z0-9]{1,16})?")


def checked_region(region: str, source: str = "The region") -> str:
    """A region becomes part of a host name that is sent the account's token."""
    if not _REGION.fullmatch(region):
        raise InvalidInput(f"{source} is {region[:40]!r}. Use a name such as us-south or eu-de.")
    return region


def is_ibm(url: str) -> bool:
    """Whether this is IBM's production cloud. Its staging cloud holds other resources."""
    host = (urlsplit(url).hostname or "").rstrip(".")
    return host.endswith(".cloud.ibm.com") and not host.endswith(".test.cloud.ibm.com")


def checked_url(url: object, source: str) -> str:
    # The value is never quoted: it may hold a password, or be a key in the wrong variable.
    advice = "Use a base URL such as https://host/path, with no user name, query or fragment."
    if not isinstance(url, str) or not re.fullmatch(r"https?://[^\s?#@\\]+", url):
        raise InvalidInput(f"{source} is not an http or https base URL. {advice}")
    try:
        parts = urlsplit(url)
        if not (parts.hostname and url.isprintable()) or parts.port == 0:
            raise ValueError
    except ValueError:
        raise InvalidInput(f"{source} has a bad host or port. {advice}") from None
    if parts.scheme == "http" and is_ibm(url):
        raise InvalidInput(f"{source} would send credentials to IBM unencrypted. Use https.")
    return url.rstrip("/")


def read_endpoints_file(path: Path, visibility: str) -> dict[str, Mapping[str, str]]:
    """Terraform's file, nested as variable, visibility, region. Gives service, region, URL."""
    shape = (
        'It must read like {"IBMCLOUD_CS_API_ENDPOINT": {"private": {"us-south": "https://…"}}}.'
    )
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InvalidInput(
            f"Cannot read the endpoints file {path}: {error.strerror}. "
            "Correct or unset IBMCLOUD_ENDPOINTS_FILE_PATH."
        ) from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The endpoints file {path} is not JSON: {error}. {shape}") from None
    try:
        return {
            service: {
                region: checked_url(url, f"{variable} for {region!r} in {path}")
                for region, url in document.get(variable, {}).get(visibility, {}).items()
                if url != ""
            }
            for service, variable in VARIABLES.items()
        }
    except AttributeError:
        raise InvalidInput(f"The endpoints file {path} has the wrong shape. {shape}") from None
