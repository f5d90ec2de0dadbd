"""Python takes the cache folder from the compiler's library."""

from matchstick.backend import native


def test_each_variable_outranks_the_next(monkeypatch, tmp_path):
    for name in ("MATCHSTICK_CACHE", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.setenv(name, str(tmp_path / f"{name} \udcff"))
    assert native.cache_folder() == tmp_path / "MATCHSTICK_CACHE \udcff"
    monkeypatch.setenv("MATCHSTICK_CACHE", "")
    assert native.cache_folder() == tmp_path / "XDG_CACHE_HOME \udcff" / "matchstick"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert native.cache_folder() == tmp_path / "HOME \udcff" / ".cache" / "matchstick"
