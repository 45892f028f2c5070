"""What the examples share: running `transalpha` as a shell would, and some trading times."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from transalpha.client import Client
from transalpha.market.clock import Clock

COMMAND = [sys.executable, "-m", "transalpha.cli"]


def transalpha(*arguments: object) -> None:
    print("$ transalpha", *arguments, flush=True)
    subprocess.run([*COMMAND, *map(str, arguments)], check=True)


@contextmanager
def serving(bundle: Path, state: Path) -> Iterator[str]:
    """Run `transalpha serve` on a free port, and yield its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = ["serve", str(bundle), "--state", str(state), "--port", str(port)]
    print("$ transalpha", *arguments, "&", flush=True)
    # Without the variables, which may name a production Redis.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TRANSALPHA_")}
    with (state.parent / "serve.log").open("w") as log:
        service = subprocess.Popen([*COMMAND, *arguments], stdout=log, stderr=log, env=environment)
    try:
        with Client(f"http://127.0.0.1:{port}", retries=12) as client:
            client.models()  # tries again until the service is up
        yield f"http://127.0.0.1:{port}"
    finally:
        service.terminate()
        service.wait()


def bar_times(days: int) -> pd.DatetimeIndex:
    """The ends of Shanghai's 15-minute bars from March 2025."""
    clock = Clock()
    first = clock.number(clock.parse("2025-03-03T09:45"))
    return pd.DatetimeIndex(
        [clock.moment(time) for time in clock.stamps[first:][: days * clock.bars_per_day]]
    )
