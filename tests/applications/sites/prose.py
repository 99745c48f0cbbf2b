"""Real sentences for the sites to hold: the paragraphs of the standard library's docstrings."""

import ast
import sysconfig
from pathlib import Path


def paragraphs(count):
    found = {}
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if (
                isinstance(node, ast.FunctionDef)
                and len(text := " ".join((ast.get_docstring(node) or "").split())) > 120
            ):
                found[text[:500]] = None
            if len(found) == count:
                return list(found)
    raise ValueError(f"there are only {len(found)}")
