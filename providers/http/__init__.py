"""Any HTTP API: connections with a `url`, and resources whose calls a stack describes."""

from ...sdk.registry import Provider

PROVIDER = Provider(
    __name__,
    connections={"url": ".connection:UrlConnection"},
)
