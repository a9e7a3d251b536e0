"""Which code and which packages an attempt at a run used."""

import json
import platform
import re
import subprocess
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]


def attempt() -> dict[str, Any]:
    import torch  # here, since reports read runs without it

    began = datetime.now(UTC).isoformat(timespec="seconds")
    return {"began": began, "threads": torch.get_num_threads(), **_software()}


@cache
def _software() -> dict[str, Any]:
    needs = distribution("umg").requires or []
    names = {"umg", *(re.split(r"[^\w.-]", need)[0] for need in needs if "'dev'" not in need)}
    packages = {name: found for name in sorted(names) if (found := _version(name))}
    return {**_commit(), "python": platform.python_version(), "packages": packages}


def _version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None


def _commit() -> dict[str, Any]:
    """Of umg's checkout, or of the git URL that it was installed from. A wheel has none."""
    if (CHECKOUT / ".git").exists():
        try:
            changes = _git("status", "--porcelain", "--", "umg", "conf")
            return {"commit": _git("rev-parse", "HEAD"), "uncommitted_changes": bool(changes)}
        except (OSError, subprocess.CalledProcessError):
            return {"commit": None}
    source = json.loads(distribution("umg").read_text("direct_url.json") or "{}")
    return {"commit": source.get("vcs_info", {}).get("commit_id")}


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(CHECKOUT), *arguments]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout.strip()
