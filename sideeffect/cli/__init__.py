"""The `sideeffect` command."""

import argparse
import os
import sys
from collections.abc import Sequence

_INTERRUPTED, _BROKEN_PIPE = 130, 141  # what a shell reports for SIGINT and SIGPIPE


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib import metadata

        try:
            print("sideeffect", metadata.version("sideeffect-bytecode"))
        except metadata.PackageNotFoundError:
            print("sideeffect (not installed)")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    # Each command imports what it needs as it runs, so that neither pays for the other.
    from sideeffect.cli import run, scan, trace

    parser = argparse.ArgumentParser(
        prog="sideeffect", description="Know exactly what a Python function changes."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module, summary in (
        ("trace", trace, "dry-run one call and list its effects"),
        ("run", run, "dry-run a script, and show what it would print and change"),
        ("scan", scan, "say what each function may change, without running any"),
    ):
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    return status
