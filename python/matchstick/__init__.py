"""Matchstick: the parts that must run in the user's interpreter. They observe and execute; the engine decides."""

# Every watched process imports this package at start-up, so even `typing` is left until the API is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from matchstick.api import Candidate, Failure, MatchstickError, Result, minify

__all__ = ["Candidate", "Failure", "MatchstickError", "Result", "minify"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'matchstick' has no attribute {name!r}")
        from matchstick import api

        return getattr(api, name)
