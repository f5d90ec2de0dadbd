"""Keeps secrets out of all that Python hands to the engine. minifier/case/secrets.cc decides what is one."""

import json
from typing import Any

from matchstick import probe
from matchstick.places import Json

LONGEST_STAND_IN = 40


def stand_in(text: str, name: str, unread: bool) -> str:
    """What to extract for a string. `name` is the key, attribute or variable that holds it."""
    if probe.is_secret_under(name, text):
        return "x" * len(text)
    if unread and probe.is_prose(text):
        return "x" * min(len(text), LONGEST_STAND_IN)
    # Once it is escaped, `json_line` would not know it again.
    return probe.mask_secrets(text) if repr(text)[1:-1] != text else text


def _collect(value: Any, texts: set[str]) -> None:
    for item in [*value, *value.values()] if isinstance(value, dict) else value:
        if isinstance(item, str):
            texts.add(item)
        elif isinstance(item, dict | list | tuple):
            _collect(item, texts)


def _masked(value: Any, changes: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {_masked(key, changes): _masked(item, changes) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, changes) for item in value]
    return changes.get(value, value) if isinstance(value, str) else value


def json_line(message: Json) -> bytes:
    """Its strings are tried all at once, since nearly no message has a secret."""
    texts: set[str] = set()
    _collect(message, texts)
    together = "\0".join(texts)
    if probe.mask_secrets(together) != together:
        message = _masked(message, {text: probe.mask_secrets(text) for text in texts})
    return json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
