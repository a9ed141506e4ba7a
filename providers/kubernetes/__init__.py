"""Kubernetes: objects by server-side apply, and the drains that other providers use."""

from ...sdk.registry import Provider

PROVIDER = Provider(
    __name__,
    kinds={"kubernetes_manifest": ".manifest:Manifest"},
    secret_shapes={"kubernetes_secret": ".secrets:SHAPE"},
    connections={"kubeconfig": ".api.connection:KubeconfigConnection"},
    apis={"kubernetes": ".api.protocol:KUBERNETES"},
)
