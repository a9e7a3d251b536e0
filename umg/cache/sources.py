"""A hash of umg's own code, so that no result outlives the code that made it."""

import ast
from functools import cache
from pathlib import Path

from umg.cache.stages import digest

PACKAGE = Path(__file__).parent.parent


@cache
def code_digest(*modules: str) -> str:
    """Of these modules and all of umg's that they import, without comments or layout."""
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in found:
            found[module], imported = _read(module)
            waiting += imported
    return digest(found)


@cache
def _read(module: str) -> tuple[str, list[str]]:
    path = PACKAGE.parent.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not file.is_file():  # `from package import name` may name a module, or not
        return "", []
    tree = ast.parse(file.read_bytes())
    imported = [
        name
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("umg.")
        for name in (str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names))
    ]
    return digest(ast.dump(tree)), imported
