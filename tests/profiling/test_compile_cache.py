import ctypes
from pathlib import Path

import pytest
from torch._inductor import cpp_builder, exc

from tunebench_runner.compiler import compile_cache
from tunebench_runner.protocol import frames

DYING_COMPILER = """#!/bin/sh
for word; do [ "$last" = -o ] && : > "$word" && kill -9 $$; last=$word; done
exec g++ "$@"
"""


def test_a_compiler_that_is_killed_leaves_nothing_that_inductor_would_load(tmp_path):
    source, dying = tmp_path / "kernel.cpp", tmp_path / "dying-g++"
    source.write_text('extern "C" int answer() { return 42; }')
    dying.write_text(DYING_COMPILER)
    dying.chmod(0o755)
    killed, whole = (
        cpp_builder.CppBuilder("kernel", str(source), cpp_builder.CppOptions(compiler=compiler), str(tmp_path))
        for compiler in (str(dying), "g++")
    )
    compile_cache.write_atomically()
    with pytest.raises(exc.CppCompileError):
        killed.build()
    assert not Path(killed.get_target_file_path()).exists()
    whole.build()
    assert ctypes.CDLL(whole.get_target_file_path()).answer() == 42


def test_a_failure_is_not_placed_in_generated_code(monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", "/cache")
    assert frames.user_location([("/cache/ab/cab.py", 379), ("/cached/net.py", 7)])["line"] == 7
