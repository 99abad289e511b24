"""usage: python3 -m generate SOURCE_FOLDER OUTPUT_FOLDER"""

import sys
import types
from pathlib import Path

from generate import keys, snippet


def main(source: Path, output: Path) -> None:
    # The package's own __init__ imports torch, which a build may not have.
    sys.modules["tunebench"] = types.ModuleType("tunebench")
    sys.modules["tunebench"].__path__ = [str(source / "tunebench")]
    sys.path.insert(0, str(source))
    output.mkdir(parents=True, exist_ok=True)
    for name, text in (keys.files() | snippet.files(source)).items():
        text = "// Written by tools/generate.\n" + text
        if not (output / name).exists() or (output / name).read_text() != text:  # or all would be compiled again
            (output / name).write_text(text)


main(Path(sys.argv[1]), Path(sys.argv[2]))
