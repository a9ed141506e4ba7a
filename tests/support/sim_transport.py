"""An httpx transport that hands requests straight to a simulator, with no socket."""

import time

import httpx

from moorage.simulator import Request


class SimulatorTransport(httpx.BaseTransport):
    """Waiting is done by `sleep`, so a test can pass one that moves a virtual clock."""

    def __init__(self, simulator, sleep=time.sleep):
        self.simulator = simulator
        self.sleep = sleep

    def handle_request(self, request):
        target = request.url.raw_path.decode()
        headers = dict(request.headers.items())
        answer = self.simulator.handle(Request(request.method, target, headers, request.read()))
        patience = request.extensions.get("timeout", {}).get("read")
        if answer.hang or (patience is not None and answer.delay > patience):
            self.sleep(patience or 0)
            raise httpx.ReadTimeout("timed out", request=request)
        if answer.delay:
            self.sleep(answer.delay)
        if answer.hold and not answer.hold.wait(patience):
            raise httpx.ReadTimeout("timed out", request=request)
        if answer.drop:
            raise httpx.RemoteProtocolError(
                "Server disconnected without sending a response.", request=request
            )
        return httpx.Response(answer.status, headers=answer.headers, content=answer.body)
