"""An event loop that outlives PyFlink's own, so that async clients can be opened and closed on it."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from typing import Any


class Loop:
    """An event loop on a thread of its own."""

    def __init__(self, name: str) -> None:
        self._loop = asyncio.new_event_loop()
        self._stop = self._loop.create_future()
        self._thread = threading.Thread(target=self._run, name=f"safeflink-loop-{name}", daemon=True)
        self._thread.start()

    def call(self, function: Callable[[], Any]) -> Any:
        """Call ``function`` on the loop, and return its result, awaited unless it is a task or a future."""
        if threading.current_thread() is self._thread:
            return function()

        async def call() -> Any:
            result = function()
            return await result if inspect.isawaitable(result) and not asyncio.isfuture(result) else result

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result()

    def submit(self, coroutine: Any) -> Awaitable[Any]:
        """Run ``coroutine`` here, for a caller on another loop to await."""
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._loop))

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._stop.set_result, None)
        self._thread.join()

    def _run(self) -> None:
        try:
            self._loop.run_until_complete(self._serve())
        finally:
            self._loop.close()

    async def _serve(self) -> None:
        await self._stop
        left = asyncio.all_tasks() - {asyncio.current_task()}
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)
        await self._loop.shutdown_asyncgens()
        await self._loop.shutdown_default_executor()


def settle(result: Any, loop: Loop | None) -> Any:
    """``result``, awaited first if it is a coroutine or a future: on ``loop``, or else on a new one."""
    if not (inspect.iscoroutine(result) or asyncio.isfuture(result)):
        return result

    async def wait() -> Any:
        return await result

    return asyncio.run(wait()) if loop is None else loop.call(wait)
