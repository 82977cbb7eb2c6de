"""Register the commands, and turn every expected failure into one line."""

import gc
import io
import shlex
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from followup import __version__
from followup.cli.describe import describe
from followup.cli.fit import fit
from followup.cli.fit_many import fit_many
from followup.cli.groups import flatten
from followup.cli.impute import impute
from followup.cli.messages import usage_mistake, with_flags
from followup.cli.sample import sample
from followup.cli.simulate import simulate
from followup.errors import FollowupError

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})
app.command()(flatten(describe))
app.command()(flatten(fit))
app.command()(flatten(sample))
app.command()(flatten(impute))
app.command()(flatten(simulate))
app.command()(flatten(fit_many))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"followup {__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Regression on repeated measurements, by maximum likelihood and by Gibbs sampling.

    Example: followup fit trial.csv "change ~ arm * visit + us(visit | subject)" --contrasts arm --by visit
    """
    if context.invoked_subcommand is None:
        print(context.get_help())


def run() -> NoReturn:
    """The whole process."""
    status = main()
    gc.freeze()  # sweeping the libraries' objects on the way out would take a quarter of a short command's time
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 1 for bad input, 2 for a mistake in the flags."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return app(arguments, "followup", standalone_mode=False, obj=shlex.join(["followup", *arguments])) or 0
    except typer.TyperException as error:
        return _fail(usage_mistake(error, error.format_message(), arguments[0]), 2)
    except FollowupError as error:
        return _fail(with_flags(str(error), _flags(arguments)), 1)
    except MemoryError:
        return _fail("There is not enough memory. Use fewer terms, visits or draws.", 1)


def _flags(arguments: Sequence[str]) -> set[str]:
    """Those of the running command. With a TOML file, keywords in a message are that file's own settings."""
    if arguments[0] == "simulate" and any(argument.lower().endswith(".toml") for argument in arguments):
        return {"--workers"}
    command = typer.main.get_group(app).commands.get(arguments[0])
    return {flag for parameter in (command.params if command else ()) for flag in parameter.opts}


def _fail(message: str, status: int) -> int:
    from followup.display import printable

    print(f"error: {printable(message)}", file=sys.stderr)
    return status
