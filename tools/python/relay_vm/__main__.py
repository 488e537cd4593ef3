"""The package's commands: python -m relay_vm --help"""

import argparse
import sys

from . import _cache_command, _chat_command, _compare_command, _run_command
from ._runtime import Error


def main() -> int:
    # A script's arguments and exceptions are its own.
    if sys.argv[1:2] == ["run"]:
        return _run_command.run(sys.argv[2:])
    parser = argparse.ArgumentParser(prog="python -m relay_vm")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("run", help="run a script, with Relay VM in place of ONNX Runtime")
    _cache_command.add_to(commands.add_parser("cache", help="show or clear the compile cache"))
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
