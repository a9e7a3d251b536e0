"""A hash of source code, so that no result outlives the code that made it."""

import ast
import sysconfig
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from umg.cache.stages import digest

PACKAGE = Path(__file__).parent.parent
INSTALLED = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))

Source = tuple[str, list[str]]  # a module's hash, and what it may import


def code_digest(*modules: str) -> str:
    """Of these modules and all that they import, without comments, layout or other libraries."""
    named = {module.partition(".")[0] for module in modules}
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in found:
            is_own = module.partition(".")[0] == PACKAGE.name
            found[module], imported = _read_own(module) if is_own else _read_users(module, named)
            waiting += imported
    return digest({module: found[module] for module in found if found[module]})


@cache  # an edit does not change the code that is running
def _read_own(module: str) -> Source:
    hashed, imported = _read(PACKAGE.parent, module)
    return hashed, [name for name in imported if name.startswith("umg.")]


def _read_users(module: str, named: set[str]) -> Source:
    top = module.partition(".")[0]
    spec = None if top == "__main__" else find_spec(top)
    place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    if not place or (top not in named and place.startswith(INSTALLED)):
        return "", []
    return _read(Path(place).parent, module)


def _read(root: Path, module: str) -> Source:
    path = root.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not file.is_file():  # `from package import name` may name a module, or not
        return "", []
    tree, imported = ast.parse(file.read_bytes()), []
    package = module if path.is_dir() else module.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            imported += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return digest(ast.dump(tree)), imported
