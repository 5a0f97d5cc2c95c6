"""The grammar of `samplercheck audit`."""

from ..errors import CannotCheck
from .grammar import command_parser, parsed

_VALUES = """\
a VALUE is one of:
  32, True, [64, 128]    a Python literal
  @lengths.npy           a file: .npy, a JSON list, or one value on each line
  @mydata:train_set      any object in a module

exit status: 0 all held or is known, 1 a finding, 2 the audit could not be made"""


def audit_command(argv: list[str]) -> int:
    parser = command_parser(
        "audit", "Run one real configuration on all ranks, and say what it sees.", _VALUES
    )
    add = parser.add_argument
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="a parameter, or a role such as n")
    add("--epochs", type=int, default=2, metavar="N", help="how many to run (default: 2)")
    add("--only", action="append", metavar="A,B", help="only these invariants")
    add("-v", "--verbose", action="store_true", help="also list what passed, what was skipped and why")
    add("--json", metavar="FILE", help="write a JSON report")
    add("--html", metavar="FILE", help="write an HTML page")
    arguments = parsed(parser, argv)
    if arguments.epochs < 1:
        raise CannotCheck(f"epochs must be 1 or more, got {arguments.epochs}")
    from .audit import audit

    return audit(arguments)
