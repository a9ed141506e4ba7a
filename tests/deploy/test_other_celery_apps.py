"""A team's own Celery application shares a shell with Moorage, and sends it tasks."""

from celery import Celery

from support.redis_server import RedisServer, wait_for


def test_its_variables_redirect_nothing_and_its_priorities_are_read(fleet):
    fleet.sim.seed_cluster("dev", size=1)
    with RedisServer() as theirs:
        names = ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND")
        stray = {f"CELERY_{name}": theirs.url for name in names}
        (fleet.folder / ".env").write_text("CELERY_CONFIG_MODULE=shop.celery\nCELERY_LOADER=x.Y\n")
        connections = theirs.client.info("stats")["total_connections_received"]
        fleet.worker(env=stray)

        params = {"cluster": "dev", "pool": "default", "size": 2}
        with Celery(
            broker=fleet.redis.url.replace("unix:", "redis+socket:"), set_as_current=False
        ) as app:
            kwargs = {"action": "resize-pool", "params": params}
            app.send_task("moorage.start", kwargs=kwargs, queue="moorage", priority=5)

        (run,) = wait_for(fleet.moorage.runs, "the run")
        assert fleet.finish(run).state == "succeeded"
        assert theirs.client.info("stats")["total_connections_received"] == connections
