"""Hides secrets: those that a recipe declares, and credentials that were typed into a recipe or a URL.

Text for people passes through `hide`. Data that a program reads back passes through `hide_all`, which leaves
names, commits and paths as they are. Nothing here guesses at the caller's environment.
"""

from __future__ import annotations

import os
import re
import shlex
from functools import lru_cache
from typing import Any, Iterable, Iterator, Mapping, Sequence
from urllib.parse import quote, unquote

from buildkit.errors import NotReady

HIDDEN = "****"
#: A shorter value is hidden only where it stands as a word.
SHORTEST = 6
#: A user name or a query's value of this length is taken for a token.
SHORTEST_TOKEN = 16
_SECRET_NAME = re.compile(
    r"TOKEN(?!IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|ACCESSKEY|COOKIE|_PWD$"
    r"|(\b|(?<!GIT_CONFIG)_)(KEY|AUTH|AUTHORIZATION|PASS|PAT|SIG|SIGNATURE)(\b|_)",
    re.IGNORECASE,
)
_SWITCH = re.compile(r"\d?|on|off|true|false|yes|no", re.IGNORECASE)
# A password may hold a slash; `host:80/a@b` is no login. Outside http, a user with no password is no secret.
_LOGIN = re.compile(r"(?:(?<=http://)|(?<=https://))[^\s/]*(?=@)|(?<=://)[^\s/:@]*:(?!\d+/)[^\s@]*(?=@)")
_QUERY = re.compile(r"(://[^\s?#]{0,2000})\?([^\s#'\"<>]*[^\s#'\"<>:,.)])")
#: The tokens that well-known services issue, and that of an HTTP header.
_TOKEN = re.compile(
    r"\b(?:gh[pousr]_|github_pat_|gl(?:pat|dt|rt|cbt)-|xox[abps]-|pypi-Ag|nvapi-|dckr_pat_)[\w-]{8,}"
    r"|\b(?:(?:hf|npm)_[A-Za-z0-9]{20,}|sk-(?=[\w-]*[A-Z])[\w-]{20,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35})"
    r"|\beyJ[\w-]+\.[\w-]+\.[\w-]+|(?<=\bBearer )(?![a-z]+\b(?![-.]))[\w.~+/=-]{4,}"
)
#: `NAME=value`, `Name: value` or `--name value`, in a command or a header.
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?=([\w.-]{1,80})(?::[A-Z]+)?(?:["']?(?:=|: +)|(?<=\w)( +)(?!-))"""
    r"""(?i:basic |bearer |token )?(?:"([^"]+)"|'([^']+)'|([^\s"']+)))"""
)
#: Other words that a password follows, such as `curl -u name:` and `docker login -p`.
_BEFORE_PASSWORD = re.compile(
    r"""(?:(?:\bcurl\b[^;&|]{0,500}? -\w*u ?|--(?:proxy-)?user[ =])["']?[^\s:]+:(?!\d+(?!\S))|\b[Bb]earer """
    r"""|\b(?:login|sshpass|twine|mysql)\b[^;&|]{0,500}? -p ?)("[^"]+"|'[^']+'|\S+)"""
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*KEY-----\s*([^-]+)")
#: In data, the keys of whole files, and those of text for people.
_FILES, _PROSE = ("text", "dockerfile"), ("message", "evidence", "fix", "reason")
_known: set[str] = set()


def declared(names: Iterable[str]) -> dict[str, str]:
    """Return the caller's value of each of a recipe's `secrets`, and hide them from now on."""
    values = {name: os.environ.get(name, "") for name in names}
    for name in (name for name, value in values.items() if not value):
        raise NotReady(f"The secret {name} is not set. Export it, or take it out of `secrets`.")
    learn(values.values())
    return values


def credentials(text: str, name: str = "") -> set[str]:
    """Return the credentials in a text that a user has typed, perhaps as the value of `name`."""
    found = {*_in_urls(text), *_TOKEN.findall(text), *_PRIVATE_KEY.findall(text)}
    typed = [value.strip("\"'") for value in _BEFORE_PASSWORD.findall(text)]
    for key, spaced, *value in _ASSIGNMENT.findall(text):
        # An option counts by its last word, unlike -Wno-pass-failed or --token-file.
        option = key.startswith("-") and "no-" not in key
        if (option or not spaced) and _SECRET_NAME.search(key.rpartition("-")[2]):
            typed.append("".join(value))
    found.update(value for value in typed if not value.startswith(("$", "=")))
    found.update([text] if _SECRET_NAME.search(name) else [])
    # The name of a file or a socket that holds a secret is none itself.
    found = {one for one in found if not (os.path.isabs(one) and os.path.exists(one))}
    return {one for one in found if not _SWITCH.fullmatch(one) and HIDDEN not in one}


def remember(settings: Mapping[str, Any]) -> None:
    """Hide the credentials in these named values from now on."""
    learn(one for name, text in settings.items() if isinstance(text, str) for one in credentials(text, name))


def learn(values: Iterable[str]) -> None:
    """Hide these values from now on, also a line at a time and as a URL spells them."""
    for value in values:
        lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= SHORTEST]
        forms = [value, *lines, *(quote(line, safe="", errors="replace") for line in lines)]
        _known.update(form for form in forms if not _SWITCH.fullmatch(form.strip()))


def hide(text: str) -> str:
    """Return a text for people, with a mark in place of each known secret, token, URL login and query."""
    return replace_values(_TOKEN.sub(HIDDEN, _hide_urls(text)), _known)


def shown_command(argv: Sequence[str]) -> str:
    """Return a command as a log shows it. Its words are hidden first, as quoting would change a secret."""
    return shlex.join(map(hide, argv))


def hide_each(data: Any) -> Any:
    """Return JSON data that is only for people, with `hide` applied to each text."""
    if isinstance(data, Mapping):
        return {key: hide_each(item) for key, item in data.items()}
    if isinstance(data, (list, tuple)):
        return [hide_each(item) for item in data]
    return hide(data) if isinstance(data, str) else data


def hide_all(data: Any, name: str = "") -> Any:
    """Return JSON data without its credentials. Names, versions, commits and paths never change."""
    if isinstance(data, Mapping):  # A resolved recipe has been hidden when it was loaded.
        return {key: item if key == "recipe" else hide_all(item, str(key)) for key, item in data.items()}
    if isinstance(data, (list, tuple)):
        return [hide_all(item, name) for item in data]
    if not isinstance(data, str):
        return data
    if name in _FILES:  # It must still apply, so a harmless query and a secret that is a plain word stay.
        data = _QUERY.sub(lambda url: _hide_urls(url[0]) if _SECRET_NAME.search(url[2]) else url[0], data)
        return replace_values(_TOKEN.sub(HIDDEN, _LOGIN.sub(HIDDEN, data)), filter(is_distinctive, _known))
    return hide(data) if name in _PROSE else _hide_urls(data)


def is_distinctive(value: str) -> bool:
    """Say whether a secret is unlikely to occur anywhere by chance, as `nvidia` or `1234` would."""
    return len(value) >= (12 if re.fullmatch(r"[a-z]+|[A-Z]+|[\d.]+", value) else SHORTEST)


def replace_values(text: str, values: Iterable[str]) -> str:
    """Return a text with a mark in place of each of these values."""
    wanted = frozenset(values)
    return _pattern(wanted).sub(HIDDEN, text) if wanted else text


def without_login(url: str) -> str:
    """Return a URL that is safe to store, and still names the same thing."""
    return _QUERY.sub(r"\1", _LOGIN.sub("", url).replace("://@", "://"))


def _hide_urls(text: str) -> str:
    return _QUERY.sub(rf"\1?{HIDDEN}", _LOGIN.sub(HIDDEN, text)) if "://" in text else text


def _in_urls(text: str) -> Iterator[str]:
    for login in _LOGIN.findall(text):
        user, _, password = login.partition(":")
        yield from (password, unquote(password), user if len(user) >= SHORTEST_TOKEN else "")
    for _, query in _QUERY.findall(text):
        yield from (value for value in re.findall(r"=([^&]+)", query) if len(value) >= SHORTEST_TOKEN)


@lru_cache(maxsize=8)
def _pattern(values: frozenset[str]) -> re.Pattern[str]:
    """Match any of the values, even where a program has escaped its punctuation with backslashes."""

    def form(value: str) -> str:
        letters = "".join(letter if letter.isalnum() else rf"\\?{re.escape(letter)}" for letter in value)
        return letters if len(value) >= SHORTEST else rf"(?<![^\W_]){letters}(?![^\W_])"

    return re.compile("|".join(map(form, sorted(values, key=len, reverse=True))))
