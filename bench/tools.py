"""Installs peers under .tools/, each apart from pdtbf's own environment."""

import subprocess
import sys
from pathlib import Path

from bench.errors import BenchError

TOOLS = Path(__file__).parents[1] / ".tools"


def python_with(name: str, requirement: str) -> Path:
    """The interpreter of the virtual environment `.tools/<name>`, with `requirement` installed."""
    venv = TOOLS / name
    python = venv / "bin" / "python"
    stamp = venv / "installed.stamp"
    if python.exists() and stamp.exists() and stamp.read_text() == requirement:
        return python
    print(f"Installing {requirement} in {venv}", file=sys.stderr)
    try:
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "--disable-pip-version-check", requirement], check=True)
    except subprocess.CalledProcessError as exc:
        raise BenchError(f"{requirement} could not be installed (see above); --only leaves a peer out") from exc
    stamp.write_text(requirement)
    return python
