"""The HTTP side of IKS. Importing a module of handlers registers its routes."""

from . import addons, albs, clusters, kubeconfig, pools, secrets, settings, workers, zones  # noqa: F401
