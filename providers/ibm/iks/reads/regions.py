"""The region that a zone lies in, which is the region of a cluster that is made there."""

import re

# From "Locations" in the Kubernetes Service's documentation.
_CITIES = {
    "au-syd": ("syd",),
    "br-sao": ("sao",),
    "ca-tor": ("tor",),
    "eu-de": ("ams", "fra", "mil", "par"),
    "eu-es": ("mad",),
    "eu-gb": ("lon",),
    "jp-osa": ("osa",),
    "jp-tok": ("che", "sng", "tok"),
    "us-east": ("mon", "wdc"),
    "us-south": ("dal", "sjc"),
}


def region_of(zone: str) -> str | None:
    """For a VPC zone such as `eu-de-1`, or a classic one such as `fra02`. None if unknown."""
    zone = zone.lower()
    if in_vpc := re.fullmatch(r"([a-z]+-[a-z]+)-\d", zone):
        return in_vpc[1]
    city = zone.rstrip("0123456789")
    return next((region for region, cities in _CITIES.items() if city in cities), None)
