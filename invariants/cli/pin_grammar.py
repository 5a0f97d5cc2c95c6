"""The grammar of `samplercheck pin`."""

from .grammar import command_parser, parsed


def pin_command(argv: list[str]) -> int:
    parser = command_parser(
        "pin",
        "Write down what samplers yield and save, so that `check` fails if a later commit changes it.",
        "exit status: 0 every subject was pinned, 2 one could not be",
    )
    arguments = parsed(parser, argv)
    from .commands import _prepared
    from .pin import pin

    return pin(*_prepared(arguments)[:2])
