"""The commands that show the ledger as web pages."""

import click

from margrave.cli.options import job_argument
from margrave.cli.output import say

_CACHE_MB = 64


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes any free one.")
def dashboard(host: str, port: int) -> None:
    """Serve read-only pages of the jobs, workers and failures, until Ctrl-C.

    \b
    Example:
      margrave dashboard --port 8080
    """
    import signal

    from margrave.dashboard.server import serve
    from margrave.storage.site import Site

    def announce(url: str, private: bool) -> None:
        if not private:
            say("Warning: there is no login. Whoever reaches this port sees file, column and class names, and errors.")
        say(f"The dashboard is at {url}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Site.from_environment(cache_mb=_CACHE_MB) as site:
        serve(site, host, port, announce)


@click.command()
@job_argument
@click.option("-o", "--output", metavar="FILE", required=True, help="The HTML file to write.")
def report(job_id: str, output: str) -> None:
    """Write a job's page as one HTML file, which needs no server and no network.

    \b
    Example:
      margrave report k7mq2xw4d -o sales.html
    """
    from margrave.dashboard import pages
    from margrave.storage.files import replacing
    from margrave.storage.site import Site

    with Site.from_environment() as site, replacing(output) as draft:
        draft.write_bytes(pages.report(site, job_id).encode())
    say(f"Wrote {output}")
