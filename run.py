"""Set up a private environment in .venv, then run the tests or a stmstore command in it.

python run.py demo
python run.py test
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(target: str, stamp: Path) -> None:
    project = (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print("Installing into .venv. This takes a minute or two, the first time only.", flush=True)
    if not PYTHON.exists():
        venv.create(HOME, with_pip=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "--editable", target], cwd=ROOT):
        sys.exit("The installation failed; pip's message is above.")
    stamp.write_bytes(project)


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["test"]:
        install(".[dev]", HOME / "installed-dev")
        return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    install(".", HOME / "installed")
    return subprocess.call([PYTHON, "-m", "stmstore", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
