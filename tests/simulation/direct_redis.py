"""A client with one connection and no pool. The usual one costs a third of a seed's time."""

import socket

import hiredis
import redis


class DirectRedis(redis.Redis):
    def __init__(self, url):
        path = url.removeprefix("unix://")
        super().__init__(unix_socket_path=path, protocol=2, decode_responses=True)
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(path)
        self._reader = hiredis.Reader(encoding="utf-8", notEnoughData=...)

    def execute_command(self, *command, **options):
        self._socket.sendall(hiredis.pack_command(command))
        while (reply := self._reader.gets()) is ...:
            self._reader.feed(self._socket.recv(65536))
        if isinstance(reply, hiredis.ReplyError):
            unknown = str(reply).startswith("NOSCRIPT")
            raise (redis.exceptions.NoScriptError if unknown else redis.ResponseError)(str(reply))
        convert = self.response_callbacks.get(command[0])
        options.pop("keys", None)
        return convert(reply, **options) if convert else reply

    def close(self):
        self._socket.close()
        super().close()
