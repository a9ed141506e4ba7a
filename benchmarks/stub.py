"""A cloud of widgets that costs almost nothing, so that the engine is what gets measured.

A widget is ready at its third poll, unless its name begins with `slow`.
"""

import asyncio
import base64
import json
import sys
from collections import Counter

POLLS = 3
CLAIMS = base64.urlsafe_b64encode(b'{"account": {"bss": "benchmark"}}').decode().rstrip("=")
polls: dict[str, int] = {}
groups: dict[str, list[str]] = {}
calls: Counter[str] = Counter()


def answer(method: str, parts: list[str], body: bytes) -> object:
    match method, parts:
        case "POST", ["identity", "token"]:
            return {"access_token": f"e30.{CLAIMS}.x", "expires_in": 3600}
        case "POST", ["groups", group]:
            name = json.loads(body)["name"]
            groups.setdefault(group, []).append(name)
            polls[name] = 0
            calls["create"] += 1
            return {"id": name}
        case "GET", ["groups", group]:
            calls["list"] += 1
            return groups.get(group, [])
        case "GET", ["widgets", name]:
            polls[name] += 1
            calls["poll"] += 1
            return {"ready": polls[name] >= POLLS and not name.startswith("slow")}
        case "GET", ["widgets", name, "detail"]:
            calls["verify"] += 1
            return {"id": name}
    return calls


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            method, target, _ = head.decode().split(" ", 2)
            length = head.lower().partition(b"content-length:")[2].partition(b"\r")[0]
            sent = await reader.readexactly(int(length or 0))
            body = json.dumps(answer(method, target.strip("/").split("/"), sent)).encode()
            if LATENCY:
                await asyncio.sleep(LATENCY)
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n"
                b"content-length: %d\r\n\r\n%s" % (len(body), body)
            )
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    LATENCY = float(sys.argv[1])
    asyncio.run(main())
