"""The package's commands: python -m relay_vm --help"""

import argparse
import sys

from . import _chat_command, _compare_command
from ._runtime import Error


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m relay_vm")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _chat_command.add_to(commands.add_parser("chat", help="talk to a language model"))
    _compare_command.add_to(
        commands.add_parser("compare", help="find the first node that departs from ONNX Runtime")
    )
    options = parser.parse_args()
    try:
        return int(options.run(options))
    except Error as error:
        print(f"relay_vm: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
