"""A URL that Moorage cannot use gets an error that says why, from Python and from each command."""

import socket
import subprocess
import threading
from contextlib import suppress

import pytest

from moorage import InvalidInput, Moorage, Unavailable
from moorage.interfaces.processes.private_redis.server import find_server
from support.fleet import Fleet
from support.redis_server import wait_for


@pytest.fixture(scope="module")
def sentinel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sentinel")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "sentinel.conf").write_text(f"port {port}\nbind 127.0.0.1\n")
    command = [find_server(), folder / "sentinel.conf", "--sentinel"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: listens(port), "the Sentinel")
            yield f"redis://127.0.0.1:{port}"
        finally:
            process.kill()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("database", [0, 2])
def test_a_sentinels_own_port_is_named_as_that(sentinel, database):
    with pytest.raises(Unavailable, match="sentinel mode"):
        Moorage(f"{sentinel}/{database}")


@pytest.mark.parametrize(
    "command", ["runs", "worker", "api", "doctor", "up --api-port 0 --flower-port 0"]
)
def test_a_command_says_so_too(sentinel, tmp_path, command):
    with Fleet(tmp_path, embedded=True, env={"MOORAGE_REDIS_URL": f"{sentinel}/2"}) as fleet:
        done = fleet.run(*command.split())
    assert done.code == 1 and "sentinel mode" in done.out + done.err
    assert "Traceback" not in done.err


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis+sentinel://:hunter22@a:26379,b:26379", "lacks the name of the service"),
        ("redis+sentinel://:hunter22@a:26379,/main/0", "names no server"),
        ("redis+sentinel://:hunter22@a:26379;b:26379/main/0", "bad host or port"),
        ("redis+sentinel://:hunter22@a,b/main/first", "not a number"),
        ("redis+sentinel://a,b/main?ssl_cert_reqs=none&password=hunter22", "option other than"),
        ("redis://a?sentinel_password=hunter22", "option other than"),
        ("redis+sentinel://a,b/main?sentinel_password=hunter22&more", "without a value"),
        ("redis://:hunter22[x]@a", r"percent-encode .* \[ \]"),
        ("sentinel://:hunter22@a:26379;sentinel://b:26379", "as Celery does"),
        ("redis://:hunter22@a:1,b:2/0", "bad host or port"),
        ("redis://:hunter22@a,b/0", "bad host or port"),
        ("redis://:hunter22@a..b", "bad host or port"),
        (f"redis://:hunter22@{'a' * 70}", "bad host or port"),
        ("redis://:hunter22@a b", "bad host or port"),
        ("redis://:hunter22@a:0", "bad host or port"),
        ("redis://:hunter22@a:65536", "bad host or port"),
        ("redis://:hunter22@[::1", "bad host or port"),
        ("redis://:hunter22\udcff@a", "not UTF-8"),
        ("unix:///a%00b", "bad path"),
        ("redis://:hunter22@a?db=1&db=2", "option twice"),
        (f"rediss://:hunter22@a?ssl_keyfile={__file__}", "without an ssl_certfile"),
    ],
)
def test_a_url_that_cannot_work_is_refused_before_any_call(url, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        Moorage(url)
    assert "hunter22" not in str(refusal.value)


@pytest.mark.parametrize(
    "reply",
    [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"-ERR no\r\n", b"+OK\r\n", b"+\xff\r\n", b":1\r\n"],
)
def test_another_service_is_not_taken_for_redis(reply):
    def answer(connection):
        with connection, suppress(OSError):
            while data := connection.recv(4096):
                connection.sendall(reply * data.count(b"*"))

    def serve():
        with suppress(OSError):
            while True:
                threading.Thread(target=answer, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        with pytest.raises(Unavailable, match="MOORAGE_REDIS_URL"):
            Moorage(f"redis://127.0.0.1:{listener.getsockname()[1]}")
