"""Rankings as server-sent events. Each reader follows the store at its own pace, so none needs a queue."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.responses import StreamingResponse

from ...market.errors import TransAlphaError
from ..errors import UnavailableError
from .context import Context, View

EVENT_STREAM = "text/event-stream"
HEARTBEAT_SECONDS = 10


class Streams:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._open = 0

    async def open(self, name: str, view: View, after: int | None) -> StreamingResponse:
        if self._open >= self._context.core.settings.max_streams:
            raise UnavailableError("too many event streams are open")
        index = await self._context.watcher.index()
        if after is None:
            current = index.newest is not None and index.is_current(name)
            after = index.models[name].served[-1].sequence - 1 if current else index.sequence
        headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
        events = self._events(name, view, min(after, index.sequence))
        return StreamingResponse(events, headers=headers, media_type=EVENT_STREAM)

    async def _events(self, name: str, view: View, after: int) -> AsyncIterator[bytes]:
        context, watcher = self._context, self._context.watcher
        self._open += 1
        try:
            # The id lets a reader that is cut off before its first event resume without a hole.
            yield b"retry: 1000\nid: %d\n\n" % after
            while not watcher.closing():
                changed = watcher.changed
                with suppress(TransAlphaError):  # the store is down: the reader's place is kept
                    state = (await watcher.index()).models.get(name)
                    for sequence in (
                        [entry.sequence for entry in state.served if entry.sequence > after] if state else []
                    ):
                        ranking = await asyncio.to_thread(context.core.archive.ranking, sequence)
                        yield b"id: %d\nevent: ranking\ndata: %b\n\n" % (
                            sequence,
                            context.render(ranking, view),
                        )
                        after = sequence
                try:
                    await asyncio.wait_for(changed.wait(), HEARTBEAT_SECONDS)
                except TimeoutError:
                    yield b": still here\n\n"
        finally:
            self._open -= 1
