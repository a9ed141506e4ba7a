"""A real primary with replicas and Sentinels, each server behind a relay that can cut it off."""

import asyncio
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress
from urllib.parse import quote

import redis

from moorage.interfaces.processes.private_redis.server import find_server
from moorage.ledger.connection import connect
from support.redis_server import RedisServer, wait_for
from support.scripted_http import self_signed

HOST, SERVICE = "127.0.0.1", "main"
PASSWORD, SENTINEL_PASSWORD = "hunter22", "senti+nel/22="


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


class TcpRelay:
    """While `holds(first_bytes)` is true of a connection, nothing passes and nothing is closed, as
    in a partition. Changing `port` sends new connections elsewhere, as a name in DNS does."""

    def __init__(self, port):
        self.port, self.holds = port, lambda first_bytes: False
        self._loop, self._relaying = asyncio.new_event_loop(), set()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._relay, HOST, 0))
        self.own_port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    async def _relay(self, from_client, to_client):
        self._relaying.add(task := asyncio.current_task())
        writers, pipes = [to_client], []
        try:
            with suppress(OSError, asyncio.CancelledError):
                first = await from_client.read(65536)
                while self.holds(first):
                    await asyncio.sleep(0.02)
                from_server, to_server = await asyncio.open_connection(HOST, self.port)
                writers.append(to_server)
                to_server.write(first)
                ways = (from_client, to_server), (from_server, to_client)
                pipes += [asyncio.create_task(self._pipe(*way, first)) for way in ways]
                await asyncio.wait(pipes, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pipe in pipes:
                pipe.cancel()
            for writer in writers:
                writer.close()
            self._relaying.discard(task)

    async def _pipe(self, reader, writer, first):
        with suppress(OSError):
            while True:
                data = await reader.read(65536)
                while self.holds(first):
                    await asyncio.sleep(0.02)
                if not data:
                    return
                writer.write(data)
                await writer.drain()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        async def end():
            self._server.close()
            # One that was accepted just now starts its task later.
            while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
                await asyncio.sleep(0.01)

        asyncio.run_coroutine_threadsafe(end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Node(RedisServer):
    """Others reach it at `port`, through its relay. `client` goes straight to it."""

    def __init__(self, *options, tls=(), durable=False):
        self.relay = TcpRelay(free_port())
        self.port = self.relay.own_port
        listening = ["--tls-port" if tls else "--port", str(self.relay.port), "--bind", HOST, *tls]
        # Without a password for `default`, so that `client` needs none.
        users = [f"--user {name} on >{PASSWORD} ~* &* +@all" for name in ("peer", "moorage")]
        replication = (
            f"--masteruser peer --masterauth {PASSWORD} --replica-announce-port {self.port} "
            f"--repl-diskless-sync-delay 0 {' '.join(users)}"
        )
        super().__init__(*listening, *replication.split(), *options, durable=durable)

    def follow(self, primary):
        self.client.replicaof(HOST, primary.port)
        wait_for(lambda: self.follows(primary), "the replica")

    def follows(self, primary):
        told = self.client.info("replication")
        if (told.get("master_port"), told.get("master_link_status")) != (primary.port, "up"):
            return False
        told = primary.client.info("replication").values()
        return any(isinstance(each, dict) and self._is(each) for each in told)

    def _is(self, replica):
        return (replica.get("port"), replica.get("state")) == (self.port, "online")

    def __exit__(self, *_):
        super().__exit__()
        self.relay.__exit__()


class SentinelGroup(ExitStack):
    """A primary, two replicas and three Sentinels, with passwords. Stands in for `RedisServer`."""

    def __init__(self, folder, tls=False, down_after=1.0, durable=False):
        super().__init__()
        self._folder, self._down_after, self._tls, query = folder, down_after, [], ""
        if tls:
            certificate, key = self_signed(folder, "redis")
            files = f"--tls-cert-file {certificate} --tls-key-file {key}"
            self._tls = f"{files} --tls-ca-cert-file {certificate} --tls-replication yes".split()
            query = f"&ssl_ca_certs={certificate}&ssl_certfile={certificate}&ssl_keyfile={key}"
        self.nodes = [self.enter_context(Node(tls=self._tls, durable=durable)) for _ in range(3)]
        for replica in self.nodes[1:]:
            replica.follow(self.nodes[0])
        self.sentinel_ports = [free_port() for _ in range(3)]
        self.sentinel_processes, self.sentinels = [], []
        for port in self.sentinel_ports:
            self._start_sentinel(port)
        servers = ",".join(f"{HOST}:{port}" for port in self.sentinel_ports)
        self.url = (
            f"{'rediss' if tls else 'redis'}+sentinel://moorage:{PASSWORD}@{servers}/{SERVICE}/0"
            f"?sentinel_password={SENTINEL_PASSWORD}{query}"
        )
        self.client = connect(self.url)
        self.callback(self.client.close)
        wait_for(self.is_whole, "the Sentinels")

    def _start_sentinel(self, port):
        folder = self.nodes[0].folder
        file, path = folder / f"sentinel-{port}.conf", folder / f"{port}.sock"
        milliseconds = round(self._down_after * 1000)
        file.write_text(
            f"requirepass {SENTINEL_PASSWORD}\n"
            f"sentinel monitor {SERVICE} {HOST} {self.nodes[0].port} 2\n"
            f"sentinel auth-user {SERVICE} peer\nsentinel auth-pass {SERVICE} {PASSWORD}\n"
            f"sentinel down-after-milliseconds {SERVICE} {milliseconds}\n"
            f"sentinel failover-timeout {SERVICE} {3 * milliseconds}\n"
            f"sentinel parallel-syncs {SERVICE} 2\n"
        )
        ports = ["--port", "0", "--tls-port", str(port)] if self._tls else ["--port", str(port)]
        place = ["--bind", HOST, "--unixsocket", path, "--logfile", self._folder / f"{port}.log"]
        process = subprocess.Popen([find_server(), file, "--sentinel", *ports, *self._tls, *place])
        self.callback(process.wait)
        self.callback(process.kill)
        self.sentinel_processes.append(process)
        self.sentinels.append(connect(f"unix://:{quote(SENTINEL_PASSWORD, safe='')}@{path}"))

    def primary(self):
        """As the best informed Sentinel has it."""
        alive = zip(self.sentinels, self.sentinel_processes, strict=True)
        asked = [each for each, process in alive if process.poll() is None]
        newest = max(asked, key=lambda each: each.sentinel_master(SERVICE)["config-epoch"])
        _, port = newest.sentinel_get_master_addr_by_name(SERVICE)
        return next(node for node in self.nodes if node.port == port)

    def is_whole(self):
        """Whether it is ready for a failover."""
        with suppress(redis.RedisError):
            primary = self.primary()
            views = [each.sentinel_master(SERVICE) for each in self.sentinels]
            wanted = ("master", primary.port, 2, 2)
            fields = ("flags", "port", "num-slaves", "num-other-sentinels")
            return all(tuple(view[name] for name in fields) == wanted for view in views) and all(
                node.follows(primary) for node in self.nodes if node is not primary
            )
        return False

    def partition(self, node, from_moorage):
        """Cuts it off from the other servers and the Sentinels, and perhaps from Moorage too.

        They are told apart by the user that they sign in as, so TLS allows only the second kind.
        """
        node.relay.holds = lambda first_bytes: from_moorage or b"moorage" not in first_bytes

    def heal(self, node):
        node.relay.holds = lambda first_bytes: False
        if node.process.poll() is not None:
            node.start()
