"""Where numba's cache would get in the way."""

import numba

from margrave.algorithms import compiled

KERNEL = "from margrave.algorithms.compiled import compiled\n@compiled\ndef kernel(x):\n    return x + STEP\n"


def load(folder, step):
    """The step stands for code in another file, which numba does not watch."""
    (folder / "kernel.py").write_text(KERNEL)
    names = {"__name__": __name__, "STEP": step}
    exec(compile(KERNEL, folder / "kernel.py", "exec"), names)
    return names["kernel"]


def test_another_version_does_not_use_the_cached_code(tmp_path, monkeypatch):
    assert [load(tmp_path, step)(0) for step in (1, 2)] == [1, 1]
    monkeypatch.setattr(compiled, "__version__", "99")
    assert load(tmp_path, 2)(0) == 2


def test_kernels_run_where_no_cache_can_be_written(tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # a file, so that not even root can make a folder of it
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    for name in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    kernel = load(tmp_path, 1)
    assert (kernel(1), kernel.stats.cache_path) == (2, None)
