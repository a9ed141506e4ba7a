"""The ledger and the broker follow the primary, through Sentinels or behind one name."""

import pytest
import redis
from celery import Celery
from kombu.exceptions import OperationalError

from moorage import Moorage, Unavailable
from moorage.config.celery_settings import celery_settings
from moorage.config.redis_url import display_url
from moorage.config.settings import remember_environment
from moorage.credentials import redacted
from moorage.ledger.connection import connect
from moorage.ledger.store import Store, explained_failures
from moorage.service.admin.replicas import check_sentinels
from support.redis_server import wait_for
from support.replicated_redis import (
    HOST,
    PASSWORD,
    SENTINEL_PASSWORD,
    SERVICE,
    Node,
    SentinelGroup,
    TcpRelay,
    free_port,
)


@pytest.fixture(scope="module")
def group(tmp_path_factory):
    with SentinelGroup(tmp_path_factory.mktemp("sentinels"), down_after=60) as group:
        yield group


@pytest.mark.parametrize("stale_reads", ["yes", "no"], ids=["READONLY", "MASTERDOWN"])
def test_a_failover_behind_one_name_heals_though_old_connections_stay_open(stale_reads):
    with Node() as old, Node() as new, TcpRelay(old.port) as name:
        url = f"redis://{HOST}:{name.own_port}"
        app = Celery(set_as_current=False, config_source=celery_settings(url))
        script, pipeline = Store(connect(url)), connect(url)
        writes = (
            lambda: script.take_slot("any", 100, 1),
            lambda: pipeline.pipeline().incr("a").incr("b").execute(),
            lambda: app.send_task("any"),
        )
        for write in writes:
            write()
        old.client.config_set("replica-serve-stale-data", stale_reads)
        old.client.replicaof(HOST, free_port())
        name.port = new.port

        for write in writes:
            refused = pytest.raises((Unavailable, OperationalError), match=r"replica|MASTER")
            with refused, explained_failures():
                write()
            write()
        app.close()
        assert (new.client.get("a"), new.client.llen("moorage")) == ("1", 1)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        (SENTINEL_PASSWORD, "wrong", "refused the password, which goes in the option sentinel_"),
        (f"?sentinel_password={SENTINEL_PASSWORD}", "", "refused the password, which goes in"),
        (PASSWORD, "wrong", "Redis refused the password"),
        (f"/{SERVICE}/", "/other/", "watches no service named 'other'"),
    ],
)
def test_a_mistake_in_the_url_is_named(group, right, wrong, cause):
    with pytest.raises(Unavailable, match=cause) as refusal:
        Moorage(group.url.replace(right, wrong))
    assert PASSWORD not in str(refusal.value) and SENTINEL_PASSWORD not in str(refusal.value)


def test_a_redis_is_not_taken_for_a_sentinel(group):
    with pytest.raises(Unavailable, match="does not answer as a Sentinel does"):
        Moorage(f"redis+sentinel://{HOST}:{group.nodes[0].port}/{SERVICE}")


def test_neither_password_is_shown(group):
    remember_environment({"MOORAGE_REDIS_URL": group.url})
    for text in (redacted(group.url), display_url(group.url)):
        assert SERVICE in text and PASSWORD not in text and SENTINEL_PASSWORD not in text


def test_another_application_reaches_the_queue_by_celerys_own_spelling(group):
    urls = (f"sentinel://moorage:{PASSWORD}@{HOST}:{port}/0" for port in group.sentinel_ports)
    options = {"master_name": SERVICE, "sentinel_kwargs": {"password": SENTINEL_PASSWORD}}
    with Celery(
        set_as_current=False, broker=";".join(urls), broker_transport_options=options
    ) as app:
        app.send_task("moorage.start", queue="moorage")
    assert group.client.llen("moorage") == 1


def test_a_sentinel_that_is_down_is_passed_over_and_reported(group):
    url = group.url.replace("@", f"@{HOST}:{(down := free_port())},")
    assert Moorage(url).runs() == []
    assert check_sentinels(group.url)[0] == "ok"
    status, detail = check_sentinels(url)
    assert status == "warning" and "3 of 4" in detail and f"{down} cannot be reached" in detail


def test_the_sentinel_with_the_latest_news_is_believed_and_the_old_primary_is_left(group):
    """The first Sentinel stays with the old primary, which takes writes as if nothing happened."""
    old, stale = group.primary(), group.sentinels[0]
    client = connect(group.url)
    waiting = client.connection_pool.get_connection()
    waiting.send_command("BLPOP", "nothing", 0)
    with Node() as new:
        group.sentinels[2].sentinel_remove(SERVICE)
        group.sentinels[2].sentinel_monitor(SERVICE, HOST, new.port, 2)
        hello = f"{HOST},1,{'a' * 40},7,{SERVICE},{HOST},{new.port},7"
        group.sentinels[2].publish("__sentinel__:hello", hello)

        with pytest.raises(redis.ConnectionError):
            waiting.read_response()
        client.set("where", "new")
        assert new.client.get("where") == "new" and old.client.role()[0] == "master"
        assert stale.sentinel_get_master_addr_by_name(SERVICE) == (HOST, old.port)

        for process in group.sentinel_processes:
            process.kill()
            process.wait()
        wait_for(lambda: check_sentinels(group.url)[1].startswith("0 of 3"))
        assert client.get("where") == "new", "with no Sentinel left, it stays where it is"
