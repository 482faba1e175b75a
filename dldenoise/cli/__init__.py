"""The `dldenoise` command: finds the subcommand, and turns errors into a line and a status."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from dldenoise import __version__
from dldenoise.cli.console import print_error
from dldenoise.cli.interrupts import INTERRUPTED, say_interrupted, watch_for_interrupts
from dldenoise.cli.options import Group
from dldenoise.errors import DldenoiseError, OptionError
from dldenoise.jobs.failures import describe_failure

# Each lives in cli/NAME.py, which is imported only when it is asked for.
COMMANDS = {
    "run": "Denoise files or folders.",
    "estimate": "Measure the noise and print its model.",
    "score": "PSNR and SSIM of two files or two folders.",
    "train": "Learn a dictionary from images and save it.",
    "show": "Describe and draw a saved dictionary.",
    "classify": "Fit, apply and evaluate a dictionary classifier.",
}
FAILED, WRONG_USAGE, PIPE_CLOSED = 1, 2, 141


class _LazyGroup(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        # Caught here because click would end both with status 1.
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            say_interrupted()
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            # Python flushes stdout on its way out, and would complain about the pipe.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(PIPE_CLOSED)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""
        dldenoise run photo.jpg
        dldenoise run barbara.png --sigma 25
        dldenoise run scans/ --out-dir clean/ --skip-existing
        dldenoise run --help
    """,
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def program() -> None:
    """Denoise an image with a dictionary learned from that image."""


def execute(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    try:
        return program.main(arguments, prog_name="dldenoise", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return WRONG_USAGE
    except click.ClickException as error:
        print_error(error.format_message())
        return error.exit_code
    except click.Abort:
        return INTERRUPTED
    except (DldenoiseError, OSError, MemoryError) as error:
        print_error(describe_failure(error))
        return WRONG_USAGE if isinstance(error, OptionError) else FAILED


def main() -> NoReturn:
    watch_for_interrupts()
    status = execute()
    gc.freeze()  # or Python searches every library for garbage on its way out
    sys.exit(status)
