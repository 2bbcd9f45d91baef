"""The `tipline replay` command."""

import asyncio
import signal
from contextlib import ExitStack
from pathlib import Path

import click

from inference.coaching.igtl.client import DEFAULT_PORT
from inference.coaching.igtl.messages import iterate_messages
from inference.coaching.igtl.replay_server import LOOPBACK, start_replay
from inference.procedure.io.directories import open_recording
from inference.procedure.recording import Recording
from inference.simulate.attempts import ACTS, simulate_attempt

SIMULATED_DURATION_S = 60


@click.command("replay")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--simulated", is_flag=True, help="Play a simulated attempt on the demo's phantom.")
@click.option("--skip", type=click.Choice(list(ACTS)), help="A step that the simulated attempt leaves out.")
@click.option("--artery", is_flag=True, help="The simulated needle first goes into the artery.")
@click.option("--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True)
@click.option("--speed", type=click.FloatRange(0.01, 100), default=1, show_default=True)
@click.option("--loop", is_flag=True, help="Start again at the end.")
def command(
    paths: tuple[Path, ...],
    simulated: bool,
    skip: str | None,
    artery: bool,
    port: int,
    speed: float,
    loop: bool,
) -> None:
    """Play a recording as a PLUS server would send it, over OpenIGTLink, to this machine only.

    PATHS are one recording's folder or files. Each client gets it from its start.
    """
    if bool(paths) == simulated:
        raise click.UsageError("Give one recording's files, or --simulated.")
    if paths and (skip or artery):
        raise click.UsageError("--skip and --artery go with --simulated.")
    with ExitStack() as stack:
        if simulated:
            recording = simulate_attempt(1, seconds=SIMULATED_DURATION_S, skip=skip, artery=artery).recording
        else:
            recording = stack.enter_context(open_recording(paths))
        asyncio.run(_serve_recording(recording, port, speed, loop))


async def _serve_recording(recording: Recording, port: int, speed: float, loop: bool) -> None:
    server = await start_replay(lambda: iterate_messages(recording), port=port, speed=speed, loop=loop)
    stop_event = asyncio.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, stop_event.set)
    address = f"{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
    click.echo(f"Playing at {address} (Ctrl-C stops it). Start the server with TIPLINE_PLUS={address}")
    await stop_event.wait()
