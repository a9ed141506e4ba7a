"""IBM Cloud Kubernetes Service: its objects and how they change. `routes` serves them."""

from .routes.protocol import api

__all__ = ["api"]
