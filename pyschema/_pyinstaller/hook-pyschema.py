"""What a frozen application needs. PyInstaller sees neither lazy imports nor those of compiled modules."""

import ast
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

datas = collect_data_files("pyschema", include_py_files=True) + copy_metadata("pyschema-fbs")
excludedimports = ["pytest", "rattler"]
hiddenimports = collect_submodules("pyschema", lambda name: "_pyinstaller" not in name)
for source in (Path(path) for path, _ in datas if path.endswith(".py")):
    if any(source.parent.glob(f"{source.stem}.*.*")):  # An extension lies beside it.
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                hiddenimports += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                hiddenimports.append(node.module)
