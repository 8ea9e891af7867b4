"""Check fastpath against the oracle. With no command: on the digits and on the catalogue."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from validation import bench, crosscheck, files, fuzz, reproduce

COMMANDS = {"bench": bench, "fuzz": fuzz, "reproduce": reproduce, "verify": files}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = argparse.ArgumentParser("python -m validation", description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        dest="folder",
        help="add the school data, the isoprenoid genes and the breast-cancer network from DIR",
    )
    commands = parser.add_subparsers(dest="command", title="commands")
    for name, module in COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    arguments = parser.parse_args(argv)
    if arguments.command and arguments.folder:
        parser.error(f"options go after the command: {arguments.command} --data DIR")
    try:
        if arguments.command is None:
            return crosscheck.run(arguments.folder)
        return COMMANDS[arguments.command].run(arguments)
    except FileNotFoundError as error:
        parser.error(str(error))
    except ModuleNotFoundError as error:
        extra = "bench" if arguments.command == "bench" else "data"
        parser.error(f'{error}. In a clone of the project, run: pip install ".[{extra}]"')


if __name__ == "__main__":
    sys.exit(main())
