"""Set up a private environment in .venv, then run the tests or a stmstore command in it.

python run.py demo
python run.py test
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def create_environment() -> None:
    """With the pinned Python if there is one, since a newer one may lack some libraries' wheels."""
    version = (ROOT / ".python-version").read_text(encoding="utf-8").strip()
    python = shutil.which(f"python{version}") or sys.executable
    if subprocess.call([python, "-m", "venv", "--clear", HOME], cwd=ROOT):
        sys.exit(f"No environment could be made; stmstore needs Python {version}.")


def install(stamp: Path, *steps: list[str]) -> None:
    project = (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print("Installing into .venv. This takes a minute or two, the first time only.", flush=True)
    if not PYTHON.exists():
        create_environment()
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    for arguments in steps:
        if subprocess.call([*pip, *arguments], cwd=ROOT):
            sys.exit("The installation failed; pip's message is above.")
    stamp.write_bytes(project)


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["test"]:
        install(HOME / "installed-dev", ["--editable", ".[dev]"], ["--no-deps", "pyldavis"])
        return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    install(HOME / "installed", ["--editable", "."])
    return subprocess.call([PYTHON, "-m", "stmstore", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
