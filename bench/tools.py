"""Installs peers under .tools/, each apart from pdtbf's own environment."""

import shutil
import subprocess
import sys
from pathlib import Path

from bench.errors import BenchError

_CHECKOUT = Path(__file__).parents[1]
TOOLS = (_CHECKOUT / ".tools").resolve()


def python_with(name: str, *wanted: str) -> Path:
    """The interpreter of the virtual environment `.tools/<name>`, with these requirements installed."""
    requirement = " ".join(wanted)
    venv = TOOLS / name
    python = venv / "bin" / "python"
    stamp = venv / "installed.stamp"
    if python.exists() and stamp.exists() and stamp.read_text() == requirement:
        return python
    print(f"Installing {requirement} in {venv}", file=sys.stderr)
    try:
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *wanted], check=True)
    except subprocess.CalledProcessError as exc:
        raise BenchError(f"{requirement} could not be installed (see above); --only leaves a peer out") from exc
    stamp.write_text(requirement)
    return python


def commit_named(ref: str) -> str:
    """The hash of this repository's commit `ref`."""
    return _git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", failure=f"{ref} names no commit")


def python_with_commit(commit: str) -> Path:
    """An interpreter with pdtbf installed as it was at `commit`."""
    name = f"pdtbf-{commit[:12]}"
    archive = TOOLS / f"{name}.tar.gz"
    if not (TOOLS / name / "installed.stamp").exists():
        TOOLS.mkdir(exist_ok=True)
        _git("archive", f"--prefix={name}/", f"--output={archive}", commit, failure=f"{commit} cannot be exported")
    return python_with(name, str(archive))


def folder_with_commit(commit: str) -> Path:
    """For PYTHONPATH: the package as it was at `commit`, to run with this interpreter's libraries."""
    folder = TOOLS / f"source-{commit[:12]}"
    archive = folder.with_suffix(".zip")
    TOOLS.mkdir(exist_ok=True)
    _git("archive", f"--output={archive}", commit, "pdtbf", failure=f"{commit} cannot be exported")
    shutil.unpack_archive(archive, folder)
    return folder


def _git(*arguments: str, failure: str) -> str:
    if shutil.which("git") is None:
        raise BenchError("--baseline needs git; run `apt-get install git`")
    done = subprocess.run(["git", "-C", _CHECKOUT, *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        raise BenchError(f"--baseline: {failure} in {_CHECKOUT} ({done.stderr.strip()})")
    return done.stdout.strip()


def node_modules_with(name: str, packages: list[str]) -> Path:
    """The folder `.tools/<name>/node_modules`, with `packages` installed."""
    prefix = TOOLS / name
    stamp = prefix / "installed.stamp"
    wanted = " ".join(packages)
    if not (shutil.which("node") and shutil.which("npm")):
        raise BenchError(f"{name} needs Node.js; run `apt-get install nodejs npm`, or leave it out with --only")
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing {wanted} in {prefix}", file=sys.stderr)
        prefix.mkdir(parents=True, exist_ok=True)
        options = ("--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts", "--omit=optional")
        if subprocess.run(["npm", "install", "--prefix", str(prefix), *options, *packages]).returncode != 0:
            raise BenchError(f"{wanted} could not be installed (see above); --only leaves a peer out")
        stamp.write_text(wanted)
    return prefix / "node_modules"
