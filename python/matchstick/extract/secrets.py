"""Keeps credentials, and text that the code never reads, out of what is extracted."""

import os
import re

LONGEST_UNREAD = 40
SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(
    r"(?i)(^|[_.-])((hf|api|access|auth)_?token|(api|wandb|access|private)_?key|secret|passw(or)?d)"
)
_SECRET_VARIABLE = re.compile(r"(^|_)(TOKEN|KEY|SECRET|PASSWORD|PASSWD)(_|$)")
_CREDENTIAL = re.compile(
    r"\b(hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA)[A-Za-z0-9_-]{16,}|://[^/\s:]+:[^/\s]+@"
)


def is_secret(text: str, name: str) -> bool:
    """`name` is the key, attribute or variable that holds it."""
    if len(text) < SHORTEST_SECRET:
        return False
    values = (value for key, value in os.environ.items() if _SECRET_VARIABLE.search(key))
    known = any(len(value) >= SHORTEST_SECRET and value in text for value in values)
    return known or bool(_SECRET_NAME.search(name) or _CREDENTIAL.search(text))


def is_prose(text: str) -> bool:
    """As against the name of an option, which code may well read under a key that it never spells."""
    return len(text) > LONGEST_UNREAD or " " in text.strip()


def masked(text: str) -> str:
    return "x" * min(len(text), LONGEST_UNREAD)
