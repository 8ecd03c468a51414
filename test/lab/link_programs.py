"""Run by meson after configuring: links every program of the build, except unit tests, into its bin/."""

import json
import os
from pathlib import Path


def main() -> None:
    build = Path(os.environ["MESON_BUILD_ROOT"])
    programs = [build / "test/lab/trib-lab"]
    for target in json.loads((build / "meson-info/intro-targets.json").read_text()):
        path = Path(target["filename"][0])
        if target["type"] == "executable" and not path.is_relative_to(build / "test/unit"):
            programs.append(path)

    folder = build / "bin"
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        if old.is_symlink():
            old.unlink()
    for program in programs:
        (folder / program.name).symlink_to(os.path.relpath(program, folder))


if __name__ == "__main__":
    main()
