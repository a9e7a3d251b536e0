"""Nested mappings and lists, by dotted keys."""

from collections.abc import Iterator
from typing import Any


def items_of(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key below `node`, with its value."""
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield f"{prefix}{key}", value
            yield from items_of(value, f"{prefix}{key}.")


def leaves(node: Any) -> Iterator[tuple[str, Any]]:
    return ((key, value) for key, value in items_of(node) if not isinstance(value, dict | list))
