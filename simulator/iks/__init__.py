"""IBM Cloud Kubernetes Service. Importing a module registers its routes."""

from . import addons, albs, clusters, kubeconfig, pools, secrets, settings, workers, zones
from .service import api

__all__ = [
    "addons",
    "albs",
    "api",
    "clusters",
    "kubeconfig",
    "pools",
    "secrets",
    "settings",
    "workers",
    "zones",
]
