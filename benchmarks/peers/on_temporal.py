"""Temporal: a workflow of local activities, which its docs advise for short calls, and timers."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import calls
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

ACTIVITIES = create, poll, verify = [
    activity.defn(call) for call in (calls.create, calls.poll, calls.verify)
]


@workflow.defn
class Operation:
    @workflow.run
    async def run(self, name: str) -> str:
        def step(call):
            limit = timedelta(minutes=1)
            return workflow.execute_local_activity(call, name, start_to_close_timeout=limit)

        await step(create)
        while not await step(poll):
            await asyncio.sleep(calls.POLL_SECONDS)
        return await step(verify)


async def main():
    client = await Client.connect(os.environ["STORE_URL"])
    loop, in_flight = asyncio.get_running_loop(), asyncio.Semaphore(200)

    async def run_one(name):
        async with in_flight:
            await client.execute_workflow(Operation.run, name, id=name, task_queue="benchmark")

    def run_all(names):
        for future in [asyncio.run_coroutine_threadsafe(run_one(name), loop) for name in names]:
            future.result()

    async with Worker(
        client,
        task_queue="benchmark",
        workflows=[Operation],
        activities=ACTIVITIES,
        activity_executor=ThreadPoolExecutor(100),
        workflow_runner=UnsandboxedWorkflowRunner(),
    ):
        await asyncio.to_thread(calls.measure, run_all)


asyncio.run(main())
