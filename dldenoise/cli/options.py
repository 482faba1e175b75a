"""What the commands' options share: help in titled groups, examples, `--json` and `--quiet`."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dldenoise.cli.console import Console
from dldenoise.settings import CHOICES, Settings

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class _GroupedOption(click.Option):
    def __init__(self, *names: Any, group: str, **attributes: Any) -> None:
        super().__init__(*names, **attributes)
        self.group = group


class Command(click.Command):
    """Shows options under their groups' titles, and `epilog` as examples, one a line."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "group", "General"), []).append(row)
        for title, rows in groups.items():
            with formatter.section(title):
                formatter.write_dl(rows)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.epilog:
            with formatter.section("Examples"):
                for line in inspect.cleandoc(self.epilog).strip().splitlines():
                    formatter.write(f"  {line}\n")


class Group(click.Group, Command):
    """A command with subcommands. Those made by `@group.command` are `Command`s."""

    command_class = Command


def option(group: str, *names: str, **attributes: Any) -> Decorator:
    """`click.option`, listed under `group` and with its default shown."""
    attributes.setdefault("show_default", not attributes.get("is_flag"))
    return click.option(*names, cls=_GroupedOption, group=group, **attributes)


def with_console(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--json` and `--quiet`, and pass a `Console` first. Goes just above the function."""

    @option("General", "--json", "as_json", is_flag=True, help="Print one JSON object a line.")
    @option("General", "-q", "--quiet", is_flag=True, help="No progress and no messages.")
    @functools.wraps(command)
    def wrapper(as_json: bool, quiet: bool, **options: Any) -> None:
        console = Console(as_json=as_json, quiet=quiet)
        command(console, **options)
        if console.failed:
            click.get_current_context().exit(1)

    return wrapper


class CountOrAll(click.ParamType):
    """A whole number, or the word `all`."""

    name = "N|all"

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if value == "all" else click.INT.convert(value, param, ctx)


class Size(click.ParamType):
    """Bytes, written like 600MB, 1.5G or 2GiB."""

    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"(\d{1,18}\.?\d*|\.\d+) ?(?:([KMGT])(I?))?B?", str(value).upper())
        if not match:
            self.fail(f"{value!r} is not a size such as 600MB or 2GB.", param, ctx)
        number, prefix, binary = match.groups()
        return int(float(number) * (1024 if binary else 1000) ** " KMGT".index(prefix or " "))


class _NamedPath(click.Path):
    """An empty name, as from a shell variable that is not set, would mean the working folder."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":
            self.fail("the name is empty.", param, ctx)
        return super().convert(value, param, ctx)


# Whether a file can be read is found when its turn comes, so that the others go on.
FILE = _NamedPath(path_type=Path, readable=False)


def threads_option(group: str) -> Decorator:
    return option(
        group,
        "--threads",
        type=click.IntRange(min=1),
        metavar="N",
        show_default="every core",
        help="Threads to use. The result does not depend on it.",
    )


axes_option = option(
    "Layout",
    "--axes",
    type=str.upper,
    metavar="AXES",
    show_default="the file's own",
    help="A letter for each axis, such as ZYX or TCYX. S is colour; C is separate channels.",
)
noise_option = option(
    "Noise",
    "--noise",
    type=click.Choice(CHOICES["noise"]),
    default=Settings.noise,
    help="The kind of noise to measure.",
)
peak_option = option(
    "Scoring",
    "--peak",
    type=float,
    metavar="V",
    show_default="255 for 8 bits, else the reference's range",
    help="The peak value in PSNR and SSIM.",
)
pursuit_option = option(
    "Method",
    "--pursuit",
    type=click.Choice(CHOICES["pursuit"]),
    default=Settings.pursuit,
    help="How patches are coded in training.",
)
update_option = option(
    "Method",
    "--update",
    type=click.Choice(CHOICES["update"]),
    default=Settings.update,
    help="How the atoms are updated.",
)
duc_option = option(
    "Method",
    "--duc",
    type=int,
    metavar="N",
    default=Settings.duc,
    help="Dictionary update cycles in each iteration.",
)
incoherence_option = option(
    "Method",
    "--incoherence",
    type=float,
    metavar="L",
    default=Settings.incoherence,
    help="Weight of the penalty on correlated atoms.",
)
