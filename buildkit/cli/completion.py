"""Tab completion. A shell hands over the words up to the cursor, and offers files if none come back."""

from __future__ import annotations

from typing import Sequence

from buildkit.cli import COMMANDS
from buildkit.cli.usage import NAME, bare_word_flag, flags_of

SCRIPT_FLAG = "--print-completion-script"
SCRIPTS = {
    "bash": f"""_torch_buildkit() {{
    COMPREPLY=($({NAME} --complete -- "${{COMP_WORDS[@]:0:COMP_CWORD+1}}" 2>/dev/null))
}}
complete -F _torch_buildkit -o default {NAME}""",
    "zsh": f"""_torch_buildkit() {{
    compadd -- $({NAME} --complete -- "${{(@)words[1,CURRENT]}}" 2>/dev/null) || _files
}}
(( $+functions[compdef] )) || {{ autoload -U compinit && compinit }}
compdef _torch_buildkit {NAME}""",
    "fish": f"complete -c {NAME} -a '({NAME} --complete -- (commandline -opc) (commandline -ct))'",
}
STAGES = ("check", "fetch", "patch", "configure", "compile", "package", "verify")


def candidates(words: Sequence[str]) -> list[str]:
    """`words` start with the program's name, and end with the word under the cursor, which may be empty."""
    *before, partial = words[1:] or [""]
    return [word for word in _possible(before, partial) if word.startswith(partial)]


def _possible(before: list[str], partial: str) -> Sequence[str]:
    from buildkit.recipe import recipe_names

    command = next((word for word in before if word in COMMANDS), None)
    last = "".join([word for word in before if word != "="][-1:])  # bash splits `--recipe=NAME` in three.
    if not command:
        if last == SCRIPT_FLAG:
            return list(SCRIPTS)
        return ["--help", "--version", SCRIPT_FLAG] if partial.startswith("-") else COMMANDS
    flags = flags_of(command)
    if partial.startswith("-"):
        return [*flags, "--help"]
    flag = bare_word_flag(command) if last == command else flags.get(last)
    return {"--recipe": recipe_names(), "--until": list(STAGES)}.get(flag.name, []) if flag else []
