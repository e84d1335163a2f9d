"""The installed command: one command's name, and then its flags."""

from __future__ import annotations

import argparse
import difflib
import sys
from typing import Any, Iterable, NoReturn

from buildkit.cli import COMMANDS, completion
from buildkit.cli.output import command, write
from buildkit.cli.usage import ABOUT, NAME, bare_word_flag, description, flags_of, function_of
from buildkit.errors import BadInput
from buildkit.system.files import tool_version


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}. See `{self.prog} --help`.")


def main() -> None:
    try:
        name, values = parse(sys.argv[1:])
    except BadInput:
        with command("--json" in sys.argv):
            raise
    function_of(name)(**values)


def parse(argv: list[str]) -> tuple[str, dict[str, Any]]:
    """Return the command that a line names, and the arguments for its function."""
    if not argv or argv[0] not in COMMANDS:
        _answer(argv)
    name, *words = argv
    flags, bare_flag = flags_of(name), bare_word_flag(name)
    end = words.index("--") if "--" in words else len(words)
    namespace, bare = _command_parser(name).parse_known_args(words[:end])
    for word in bare:
        if word.startswith("-") and word != "-":
            word = word.partition("=")[0]
            raise BadInput(
                f"{name} has no flag {word}.{_nearest(word, flags)} Its flags: {', '.join(flags)}."
            )
    values = {parameter: value for parameter, value in vars(namespace).items() if value}
    for word in [*bare, *words[end + 1 :]]:
        if not bare_flag or (bare_flag.parameter in values and not bare_flag.repeats):
            hint = "Each KEY=VALUE needs its own --set." if "=" in word else f"See `{NAME} {name} --help`."
            raise BadInput(f"'{word.partition('=')[0]}' is one word too many for {name}. {hint}")
        values.setdefault(bare_flag.parameter, []).append(word)
    for flag in flags.values():
        if flag.value and not flag.repeats and flag.parameter in values:
            values[flag.parameter], *others = values[flag.parameter]
            if others:
                raise BadInput(f"{name} takes one {flag.name}, and got two. Keep one.")
    return name, values


def _command_parser(name: str) -> _Parser:
    """Every flag with a value collects a list, so that one that was given twice can be refused."""
    *prose, examples = description(name)
    bare = bare_word_flag(name)
    parser = _Parser(
        prog=f"{NAME} {name}",
        usage=f"%(prog)s{f' [{bare.value}]' if bare else ''} [FLAGS]",
        description="\n\n".join(prose),
        epilog=examples,
    )
    for flag in flags_of(name).values():
        kind: dict[str, Any] = (
            {"action": "append", "metavar": flag.value} if flag.value else {"action": "store_true"}
        )
        parser.add_argument(flag.name, help=flag.help.replace("%", "%%"), **kind)
    return parser


def _answer(argv: list[str]) -> NoReturn:
    """Handle a line that does not start with a command: help, the version, completion, or a mistake."""
    if argv[:1] == ["--complete"]:
        write(sys.stdout, "\n".join(completion.candidates(argv[2:])))
        sys.exit(0)
    if argv and not argv[0].startswith("-"):
        nearest = _nearest(argv[0], [*COMMANDS, "--help", "--version"])
        raise BadInput(f"There is no command '{argv[0]}'.{nearest} Commands: {', '.join(COMMANDS)}.")
    commands = "\n".join(f"  {name:<10}{description(name)[0]}" for name in COMMANDS)
    parser = _Parser(
        prog=NAME,
        usage="%(prog)s COMMAND [FLAGS]",
        description=f"{ABOUT}\n\ncommands:\n{commands}",
        epilog=f"For a command's flags and examples: {NAME} COMMAND --help",
    )
    parser.add_argument("-V", "--version", action="version", version=f"{NAME} {tool_version()}")
    parser.add_argument(
        completion.SCRIPT_FLAG,
        dest="shell",
        choices=completion.SCRIPTS,
        help="print a shell's tab completion",
    )
    namespace, others = parser.parse_known_args(argv)
    if others:
        raise BadInput(
            f"{others[0].partition('=')[0]} is no flag of {NAME} itself. A flag goes after a command: "
            f"{NAME} COMMAND [FLAGS]. Commands: {', '.join(COMMANDS)}."
        )
    write(
        sys.stdout, completion.SCRIPTS[namespace.shell] if namespace.shell else parser.format_help().rstrip()
    )
    sys.exit(0)


def _nearest(word: str, known: Iterable[str]) -> str:
    plain = {name.lstrip("-"): name for name in known}
    word = word.lstrip("-").lower()
    begun = [name for name in plain if word and name.startswith(word)]
    close = begun or difflib.get_close_matches(word, plain)
    return f" Did you mean {plain[close[0]]}?" if close else ""
