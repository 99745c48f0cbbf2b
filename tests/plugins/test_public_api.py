import ast
from pathlib import Path

import softstep
import softstep.plugins


def test_plugins_use_only_public_names():
    used = set()
    for path in Path(softstep.plugins.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                used |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, path
                used |= {f"{node.module}.{each.name}" for each in node.names}
            elif isinstance(node, ast.Attribute):
                owner = ast.unparse(node.value)
                assert owner == "self" or not node.attr.startswith("_") or node.attr == "_asdict", (path, node.attr)
                used.add(f"{owner}.{node.attr}")
    names = {name.split(".")[1] for name in used if name.startswith("softstep.")}
    assert "Page" in names
    assert names <= {*softstep.__all__, "plugins"}
