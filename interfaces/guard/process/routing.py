"""Points the provider at the gateway, and refuses a set-up in which a call would go astray.

A service's variable wins over the endpoints file, and serves every region alike. So the guard
writes a file, and uses a variable only where the user has, or where there is only one region.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from ....config.endpoints import VARIABLES, checked_region, is_ibm, read_endpoints_file
from ....config.settings import ALIASES, GUARDED, Reader, Settings
from ....errors import InvalidInput
from ....providers.ibm.guard.routes import APIS, REGIONS
from ..messages import Upstream
from .project import Project
from .server import Port

FIRST_TO_READ_THE_FILE = (1, 34)
# Providers before 1.22 put https:// in front of a VPC address that does not contain it.
_OLD_VPC_PATH = "/x/https://vpc"


@dataclass(frozen=True)
class Routing:
    ports: Sequence[Port]
    variables: Mapping[str, str]  # for the command


def route(
    settings: Settings, project: Project, folder: Path, regions: Sequence[str], single_region: bool
) -> Routing:
    """Opens the ports, and writes the endpoints file into `folder`. Raises InvalidInput."""
    wrapped = [service for service in APIS if single_region or service in settings.endpoints]
    _check_file_is_known(settings, project)
    if len(wrapped) < len(APIS):
        _check_file_is_read(settings, project)
    ports: list[Port] = []
    variables: dict[str, str] = {}
    for service in wrapped:
        is_given = service in settings.endpoints
        region = _region_of_all(settings, project, regions, must_be_known=not is_given)
        stated = filter(None, _stated(project, "visibility"))
        upstream = _upstream(settings, service, region, min(stated, default=settings.visibility))
        ports.append(Port.open(upstream, _OLD_VPC_PATH if service == "vpc" else None))
        variables[VARIABLES[service]] = ports[-1].url

    users_file = settings.endpoints_file
    document: Any = json.loads(users_file.read_bytes()) if users_file else {}
    named = (each for each in _stated(project, "region") if each and _is_region(each))
    known = {*REGIONS, *regions, settings.region, *named}
    for service in (each for each in APIS if each not in wrapped):
        for visibility in ("public", "private"):
            entries = document.setdefault(VARIABLES[service], {}).setdefault(visibility, {})
            for region in sorted(known.union(filter(_is_region, entries))):
                ports.append(Port.open(_upstream(settings, service, region, visibility)))
                entries[region] = ports[-1].url
    (path := folder / "endpoints.json").write_text(json.dumps(document))
    variables |= dict.fromkeys(ALIASES["endpoints_file"], str(path))
    variables[GUARDED] = urlencode({name: project.env.get(name, "") for name in variables})
    return Routing(ports, variables)


def _upstream(settings: Settings, service: str, region: str, visibility: str) -> Upstream:
    path = settings.endpoints_file
    overrides = read_endpoints_file(path, visibility) if path else {}
    there = replace(settings, visibility=visibility, regional_endpoints=overrides)
    try:
        url = APIS[service].address(there, region)
    except InvalidInput as error:
        return Upstream(service, region, "http://refused.invalid", str(error))
    if there.cloud_id != settings.cloud_id:  # its receipts and locks would be another cloud's
        advice = f"set IBMCLOUD_VISIBILITY={visibility}, as the provider block does."
        return Upstream(service, region, url, f"to use these endpoints, {advice}")
    in_host = re.match(r"https://([a-z]+-[a-z0-9]+)\.", url) if is_ibm(url) else None
    return Upstream(service, in_host[1] if in_host and service == "vpc" else region, url)


def _check_file_is_known(settings: Settings, project: Project) -> None:
    """The guard's file takes the place of any that a provider block names."""
    named = {each for each in _stated(project, "endpoints_file_path") if each != ""}
    if not named or Reader(project.env).text(*ALIASES["endpoints_file"]):
        return
    paths = {(project.folder / each).resolve() for each in named if each}
    if len(paths) > 1:
        raise InvalidInput(
            "The provider blocks name several endpoints files, and the guard can stand in for "
            "only one. Merge them, and name that one with --endpoints-file."
        )
    given = settings.endpoints_file
    if not given or paths - {given.resolve()}:
        raise InvalidInput(
            "A provider block sets endpoints_file_path, which the guard would override. Give the "
            f"guard the same file: --endpoints-file {min(paths, default='FILE')}"
        )


def _check_file_is_read(settings: Settings, project: Project) -> None:
    version = project.provider_version
    if "public-and-private" in {settings.visibility, *_stated(project, "visibility")}:
        why = "With the visibility public-and-private, the provider ignores"
    elif version and version < FIRST_TO_READ_THE_FILE:
        why = f"Version {version[0]}.{version[1]} of the provider cannot read"
    else:
        return
    raise InvalidInput(
        f"{why} the endpoints file that would lead it to the guard. If all its work is in one "
        "region, add --single-region."
    )


def _region_of_all(
    settings: Settings, project: Project, given: Sequence[str], *, must_be_known: bool
) -> str:
    """Sent to the wrong region, a read gets 404, and Terraform forgets the resource."""
    blocks, in_env = project.provider_blocks, Reader(project.env).text(*ALIASES["region"])
    regions = {*given, *(block.get("region", settings.region) for block in blocks)}
    if not (blocks or given):
        regions.add(in_env or None)
    known = sorted(each for each in regions if each)
    unknown = sum(block.get("region", "") is None for block in blocks)
    if not must_be_known:
        return next((each for each in [*given, *known] if _is_region(each)), settings.region)
    if len(known) > 1:
        raise InvalidInput(
            f"--single-region would send the calls for {' and '.join(known)} to one of them. "
            "Leave it out, with provider 1.34 or later and the visibility public or private."
        )
    if unknown and len(blocks) > 1:
        raise InvalidInput(
            "--single-region cannot tell whether all the provider blocks are for one region. "
            "Write each one's region out, or leave the flag out."
        )
    if None in regions and not given:
        raise InvalidInput("--single-region cannot tell which region is meant. Add --region NAME.")
    return checked_region(known[0])


def _stated(project: Project, argument: str) -> set[str | None]:
    return {block[argument] for block in project.provider_blocks if argument in block}


def _is_region(name: str) -> bool:
    try:
        return bool(checked_region(name))
    except InvalidInput:
        return False
