"""The `anymetal` command. Modules here import NumPy, Rich and the model packages only when a command needs them."""

import typer

from anymetal.cli.common import ReportingGroup
from anymetal.cli.compile import compile_kernels
from anymetal.cli.devices import devices
from anymetal.cli.inspect import inspect
from anymetal.cli.models import bench, chat, generate
from anymetal.cli.plan import plan
from anymetal.cli.run import RunCommand, run

app = typer.Typer(
    cls=ReportingGroup,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("devices")(devices)
app.command("inspect")(inspect)
app.command("compile")(compile_kernels)
app.command("run", cls=RunCommand)(run)
app.command("plan")(plan)
app.command("generate")(generate)
app.command("chat")(chat)
app.command("bench")(bench)


@app.callback()
def _root() -> None:
    """Run Metal Shading Language kernels on Apple GPUs, NVIDIA GPUs and the CPU."""


def main() -> None:
    app(prog_name="anymetal")
