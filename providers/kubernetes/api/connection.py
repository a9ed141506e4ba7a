"""The connection that leads to any cluster, through a kubeconfig."""

from pydantic import Field

from ....sdk.connections import ConnectionSpec


class KubeconfigConnection(ConnectionSpec):
    file_fields = frozenset({"kubeconfig"})

    kubeconfig: str = Field(min_length=1, description="The file, which the worker reads.")
    context: str | None = Field(None, description="Default: the file's current context.")
