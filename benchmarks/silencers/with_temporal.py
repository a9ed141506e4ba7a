"""Temporal: a workflow of activities, with the default retry policy. A new start joins it."""

import asyncio
import importlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

silence = activity.defn(importlib.import_module(os.environ["STEP"]).silence)


@workflow.defn
class SilenceAll:
    @workflow.run
    async def run(self, clusters: list[str]) -> list[str]:
        limit = {"start_to_close_timeout": timedelta(seconds=10)}
        calls = (workflow.execute_activity(silence, each, **limit) for each in clusters)
        return await asyncio.gather(*calls)


async def main():
    client = await Client.connect(os.environ["STORE_URL"])
    async with Worker(
        client,
        task_queue="silences",
        workflows=[SilenceAll],
        activities=[silence],
        activity_executor=ThreadPoolExecutor(32),
        max_concurrent_activities=32,
        workflow_runner=UnsandboxedWorkflowRunner(),
    ):
        await client.execute_workflow(
            SilenceAll.run,
            sys.argv[1:],
            id="silences",
            task_queue="silences",
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )


asyncio.run(main())
