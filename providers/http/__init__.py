"""Any HTTP API: connections with a `url`, and resources whose calls a stack describes."""

from ...sdk.registry import Provider

PROVIDER = Provider(
    __name__,
    kinds={"http_resource": ".resource:HttpResource"},
    connections={"url": ".connection:UrlConnection"},
)
