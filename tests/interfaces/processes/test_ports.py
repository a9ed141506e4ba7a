import socket

from moorage.interfaces.processes.ports import reserve


def test_a_server_does_not_hold_back_short_answers():
    with (
        reserve("The API", "127.0.0.1", 0, "--port") as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
