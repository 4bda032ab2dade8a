"""A study that a command is given by its name, or by its file."""

import unicodedata
from pathlib import Path

from study.spec.yaml_source import YamlSource
from study.store.store import Store


def study_name(store: Store, given: str) -> str:
    """Only the file's `name` is read, so its data need not be there."""
    path = Path(given)
    is_file = path.is_file() or path.suffix in (".yaml", ".yml")
    if not is_file or given in store.files.folders("studies"):
        return given
    tree = YamlSource.read(path).tree
    name = tree.get("name") if isinstance(tree, dict) else None
    return unicodedata.normalize("NFC", str(name or path.stem))
