"""The HTTP side of IKS. Importing a module of handlers registers its routes."""

# ruff: noqa: F401
from . import addons, albs, catalog, clusters, kubeconfig, pools, secrets, settings, workers, zones
