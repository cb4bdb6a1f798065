"""``ksmsm watch``: a page that follows runs."""

import os
import sys
import threading
import time
from pathlib import Path

import click


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="The port on 127.0.0.1. By default 8765 or, if that is taken, any free one.",
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def watch(runs: tuple[Path, ...], port: int | None, no_browser: bool) -> None:
    """Follow runs on a page that updates itself.

    Each RUN is a folder that a KSReporter writes, or will write. Several runs are shown as one model.
    The page is served on this machine only, until you press Ctrl+C.
    """
    import webbrowser

    from ..report.server import LivePage, LiveServer

    page = LivePage(runs)
    with LiveServer(page, port) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        click.echo(f"Watching at {server.url} (Ctrl+C stops watching, not the run)")
        for path in page.follower.waiting:
            click.echo(f"Waiting for {path}, which holds no frames yet.")
        # Without a screen, the browser would be a text one that takes over the terminal.
        screen = sys.platform in ("darwin", "win32") or os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
        if screen and sys.stdout.isatty() and not no_browser:
            webbrowser.open(server.url)
        try:
            while True:
                time.sleep(1)
                page.refresh()
        except KeyboardInterrupt:
            server.shutdown()
