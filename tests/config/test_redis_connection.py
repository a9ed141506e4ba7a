import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import redis
from celery import Celery
from kombu import pools

from moorage.config.celery_settings import celery_settings
from moorage.config.redis_checks import durability_warnings
from moorage.config.redis_url import display_url
from moorage.errors import InvalidInput
from moorage.interfaces.processes.private_redis.server import find_server
from moorage.ledger.connection import connect
from support.scripted_http import self_signed

PASSWORD, ESCAPED = "hunter22/@#", "hunter22%2F%40%23"


def listens(path):
    """The socket's file appears a moment before it takes connections."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


@contextmanager
def running(directory, *options):
    """Yields a URL for its socket, and a free port that `PORT` in the options stands for."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    path = directory / "s"
    base = ["--port", "0", "--bind", "127.0.0.1", "--unixsocket", path, "--requirepass", PASSWORD]
    words = [str(port if word == "PORT" else word) for word in (*base, *options)]
    with subprocess.Popen(
        [find_server(), *words], cwd=directory, stdout=subprocess.DEVNULL
    ) as server:
        try:
            while not listens(path):
                assert server.poll() is None
                time.sleep(0.01)
            yield f"unix://:{ESCAPED}@{path}", port
        finally:
            server.kill()


@pytest.fixture
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("r")  # short enough for a socket


def through_celery(url):
    app = Celery(set_as_current=False, config_source=celery_settings(url))
    with app.connection() as connection:
        return connection.channel().client.get("key")


def test_the_ledger_and_celery_reach_the_same_database_by_every_kind_of_url(directory):
    with running(directory, "--port", "PORT") as (unix, port):
        connect(f"{unix}?db=3").set("key", "value")
        for url in (
            f"{unix}?db=3",
            f"{unix.replace('unix', 'redis+socket', 1)}?virtual_host=3",
            f"redis://default:{ESCAPED}@127.0.0.1:{port}/3",
            f"redis://127.0.0.1:{port}?db=3&password={ESCAPED}",
        ):
            assert (connect(url).get("key"), through_celery(url)) == ("value", b"value")
            assert "hunter22" not in display_url(url)


def test_tls_works_and_an_untrusted_certificate_is_refused(directory):
    certificate, key = self_signed(directory, "redis")
    files = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with running(directory, "--tls-port", "PORT", *files) as (_, port):
        untrusted = f"rediss://:{ESCAPED}@127.0.0.1:{port}"
        trusted = f"{untrusted}?ssl_ca_certs={certificate}"
        connect(trusted).set("key", "value")
        assert through_celery(trusted) == b"value"
        for attempt in (lambda: connect(untrusted).ping(), lambda: through_celery(untrusted)):
            with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
                attempt()


def test_the_documented_sender_checks_the_certificate(directory, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/schedules.md").read_text()
    [snippet] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    certificate, key = self_signed(directory, "redis")
    files = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with running(directory, "--tls-port", "PORT", *files) as (unix, port):
        untrusted = f"rediss://:{ESCAPED}@127.0.0.1:{port}"
        monkeypatch.setenv("MOORAGE_REDIS_URL", untrusted)
        with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
            exec(snippet, {})
        pools.reset()  # kombu would use the same connection, whatever its TLS options
        monkeypatch.setenv("MOORAGE_REDIS_URL", f"{untrusted}?ssl_ca_certs={certificate}")
        exec(snippet, {})

        assert connect(unix).llen("moorage") == 1


def test_a_command_whose_reply_is_lost_is_not_sent_again(directory):
    with running(directory) as (url, _):
        client, other = connect(url), connect(url)
        connection = client.connection_pool.get_connection()
        real = connection.read_response

        def lose_once(*args, **kwargs):
            connection.read_response = real
            real(*args, **kwargs)
            raise redis.ConnectionError("lost")

        connection.read_response = lose_once
        client.connection_pool.release(connection)
        with pytest.raises(redis.ConnectionError):
            client.incr("count")
        assert other.get("count") == "1"


@pytest.mark.parametrize(
    ("options", "subjects"),
    [
        (["--appendonly", "yes", "--appendfsync", "always"], []),
        (["--appendonly", "yes"], ["appendfsync is everysec"]),
        (
            ["--maxmemory-policy", "allkeys-lru", "--rename-command", "CONFIG", ""],
            ["appendonly yes", "allkeys-lru"],
        ),
    ],
)
def test_a_server_that_may_lose_the_ledger_is_warned_about(directory, options, subjects):
    with running(directory, *options) as (url, _):
        warnings = durability_warnings(connect(url))
    assert all(subject in text for subject, text in zip(subjects, warnings, strict=True))


@pytest.mark.parametrize(
    "url",
    [
        "hunter22",
        "http://:hunter22@host",
        "redis://:hunter22/x@host",
        "redis://:hunter22#x@host",
        "redis://:hunter22@host/first",
        "redis://:hunter22@host?retry_on_timeout=1",
        "rediss://:hunter22@host?ssl_ca_certs=missing.pem",
        "unix://",
    ],
)
def test_a_bad_url_is_explained_without_its_password(url):
    with pytest.raises(InvalidInput, match="MOORAGE_REDIS_URL") as failure:
        connect(url)
    assert "hunter22" not in str(failure.value)


def test_a_command_after_an_interrupted_one_gets_its_own_reply(directory, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with running(directory) as (url, _):
        client = connect(url)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(client, "parse_response", interrupt)
            client.echo("first")

        assert client.echo("second") == "second"


def test_an_idle_connection_that_the_server_closed_costs_no_command(directory):
    with running(directory) as (url, _):
        client = connect(url)
        connect(url).client_kill_filter(_id=client.client_id())
        time.sleep(0.1)

        assert client.ping()
