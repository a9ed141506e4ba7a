"""IBM Cloud Kubernetes Service: its objects and how they change. `routes` serves them."""

from .routes.protocol import api, graphql

__all__ = ["api", "graphql"]
