"""The command line: one file for each command, and no logic. Libraries load only when one runs."""

import atexit
import gc
import io
import os
import sys
from contextlib import redirect_stderr

import typer

import hullsight
from hullsight.cli import (
    ablate,
    data,
    demo,
    detect,
    evaluate,
    explain,
    export,
    info,
    serve,
    track,
    train,
    watch,
)
from hullsight.cli.command import Command
from hullsight.core.errors import HullsightError
from hullsight.util import console
from hullsight.util.redaction import RedactingStream

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    # A rich traceback prints local variables, and those may hold a password.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=Command)(demo.demo)
app.command(cls=Command)(detect.detect)
app.command(cls=Command)(track.track)
app.command(cls=Command)(watch.watch)
app.command(cls=Command)(train.train)
app.command("eval", cls=Command)(evaluate.evaluate)
app.command(cls=Command)(info.info)
app.command(cls=Command)(export.export)
app.command(cls=Command)(explain.explain)
app.command(cls=Command)(ablate.ablate)
app.command(cls=Command)(serve.serve)
app.add_typer(data.app, name="data")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hullsight {hullsight.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True),
) -> None:
    """Find, measure and track ships in optical imagery."""
    console.show_messages()
    # A worker that returns from inference would otherwise wait 5 ms for the GIL.
    sys.setswitchinterval(0.0005)
    # The workers fill the cores already, and OpenCV's idle threads would spin on them.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    # Collecting every library's objects would add a third of a second to the exit.
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names outside its encoding
    # Even a usage error repeats its arguments, and one may be a camera's URL.
    with redirect_stderr(RedactingStream(sys.stderr)):
        try:
            app(arguments, prog_name="hullsight")
        except HullsightError as error:
            for line in str(error).splitlines():
                print(f"error: {line}", file=sys.stderr)
            sys.exit(1)
