"""What all commands share: options, output, and the way that errors end a command."""

import json
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from anymetal.errors import ArgumentError, Error

EXIT_FAILED = 1
EXIT_USAGE = 2

DeviceOption = Annotated[
    str | None,
    typer.Option("--device", metavar="NAME", help="cpu, cuda:N or metal:N. Default: ANYMETAL_DEVICE, or the best."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def fail(message: str, exit_code: int = EXIT_FAILED) -> NoReturn:
    typer.echo(f"anymetal: {message}", err=True)
    raise typer.Exit(exit_code)


class ReportingGroup(TyperGroup):
    """Ends a command that raised an expected error with its message and an exit code, and no traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except ArgumentError as error:
            fail(str(error), EXIT_USAGE)
        except Error as error:
            fail(str(error))
        except BrokenPipeError:
            raise  # Typer ends quietly when the reader of a pipe has gone.
        except OSError as error:
            fail(f"{error.filename}: {error.strerror}" if error.filename and error.strerror else str(error))
        except MemoryError:
            fail("the host is out of memory")
