"""The `anymetal` command. Modules here import NumPy, Rich and the model packages only when a command needs them."""

import typer

from anymetal.cli.common import ReportingGroup

app = typer.Typer(
    cls=ReportingGroup,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _root() -> None:
    """Run Metal Shading Language kernels on NVIDIA GPUs and the CPU."""


def main() -> None:
    app(prog_name="anymetal")
