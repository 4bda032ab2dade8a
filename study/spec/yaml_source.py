"""YAML as plain values, with the line that each came from."""

import io
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode

from study.errors import InputError
from study.textfiles import read_lines

Key = str | int
_MOST_CHARACTERS = 200_000
_MOST_VALUES = 50_000
_TYPED = tuple(f"tag:yaml.org,2002:{kind}" for kind in ("int", "float", "bool", "null"))
# Names and paths stay as they are written: `name: 1.10` is not the number 1.1.
_ALWAYS_TEXT = {"name", "source", "target", "train", "valid", "test", "text", "links"}
_ALWAYS_TEXT |= {"start_from", "translate_with"}


def _plain_value(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"it holds a {type(value).__name__}")


class YamlSource:
    def __init__(self, label: str, text: str) -> None:
        self.label, self.text = label, text
        self._places: dict[tuple[Key, ...], str] = {}
        self._values_left = _MOST_VALUES
        self.tree = self._parse(text, (), None)

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"{path}: no such study file. `study init` lists some to start from.")
        lines, size = [], 0
        for line in read_lines(path):
            lines.append(line)
            if (size := size + len(line) + 1) > _MOST_CHARACTERS:
                raise InputError(
                    f"{path} is over the limit of {_MOST_CHARACTERS:,} characters for a study "
                    "file. Is it a corpus? Give the YAML file that names it."
                )
        return cls(str(path), "\n".join(lines) + "\n")

    @classmethod
    def of_mapping(cls, mapping: Mapping[str, Any]) -> Self:
        """Read as its YAML would be. Errors name keys, since it has no lines."""
        try:
            plain = json.loads(json.dumps(mapping, default=_plain_value))
        except (TypeError, ValueError) as error:
            raise InputError(f"this cannot be a study: {error}. Use numbers and text.") from None
        yaml = YAML()
        yaml.dump(plain, text := io.StringIO())
        source = cls("study", text.getvalue())
        keys = [(), *source._places]
        source._places = {k: "study" + "".join(f"[{key!r}]" for key in k) for k in keys}
        return source

    def where(self, *keys: Key) -> str:
        while keys and keys not in self._places:
            keys = keys[:-1]
        return self._places.get(keys, f"{self.label}:1")

    def error(self, keys: Sequence[Key], message: str) -> InputError:
        return InputError(f"{self.where(*keys)}: {message}")

    @contextmanager
    def at(self, *keys: Key) -> Iterator[None]:
        """Put this place in front of any complaint."""
        try:
            yield
        except InputError as error:
            raise self.error(keys, str(error)) from None

    def override(self, assignment: str) -> None:
        label = f"--set {assignment}"
        dotted, equals, text = assignment.partition("=")
        keys = tuple(dotted.strip().split("."))
        if not equals or not all(keys):
            raise InputError(f"{label}: write it as KEY=VALUE, such as base.epochs=2.")
        parent = self.tree
        for depth, key in enumerate(keys[:-1], start=1):
            self._places.setdefault(keys[:depth], label)
            if parent.get(key) is None:
                parent[key] = {}
            if not isinstance(parent := parent[key], dict):
                raise InputError(f"{label}: '{key}' has no keys inside it. Set it as a whole.")
        self._places[keys] = label
        parent[keys[-1]] = self._parse(text, keys, label)

    def _parse(self, text: str, keys: tuple[Key, ...], label: str | None) -> Any:
        self._yaml = YAML(typ="safe", pure=True)
        try:
            node = self._yaml.compose(text)
            return None if node is None else self._plain(node, keys, label)
        except RecursionError:
            raise InputError(
                f"{label or self.label}: an alias contains itself, or the nesting is over the "
                "limit of a few hundred levels. Write the values out."
            ) from None
        except (YAMLError, ValueError) as error:
            raise InputError(self._explain(error, text, label)) from None

    def _explain(self, error: Exception, text: str, label: str | None) -> str:
        mark = getattr(error, "problem_mark", None)
        lines = text.split("\n")
        number = min(mark.line + 1, len(text.rstrip("\n").split("\n"))) if mark else 1
        where = label or f"{self.label}:{number}"
        line = lines[number - 1]
        if "\t" in line[: len(line) - len(line.lstrip())]:
            return f"{where}: a tab in the indentation, which YAML forbids. Indent with spaces."
        problem = getattr(error, "problem", None) or str(error).split("\n")[0]
        return (
            f"{where}: this is not valid YAML: {problem}. Check brackets, quotes and indentation."
        )

    def _plain(self, node: Any, keys: tuple[Key, ...], label: str | None) -> Any:
        def place(inner: Any) -> str:
            return label or f"{self.label}:{inner.start_mark.line + 1}"

        self._values_left -= 1
        if self._values_left < 0:
            raise InputError(
                f"{place(node)}: with its aliases expanded, the file is over the limit of "
                f"{_MOST_VALUES:,} values. Write out the values that you need."
            )
        if isinstance(node, ScalarNode):
            is_text = keys and keys[-1] in _ALWAYS_TEXT and node.tag != _TYPED[-1]
            typed = node.tag in _TYPED and not is_text
            return self._yaml.constructor.construct_object(node) if typed else node.value
        if not isinstance(node, MappingNode):
            self._places |= {(*keys, n): place(item) for n, item in enumerate(node.value)}
            return [self._plain(item, (*keys, n), label) for n, item in enumerate(node.value)]
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, ScalarNode):
                raise InputError(f"{place(key_node)}: a key must be a plain word.")
            if (key := key_node.value) == "<<" and isinstance(value_node, MappingNode):
                merged |= self._plain(value_node, keys, label)
            elif key in own:
                raise InputError(
                    f"{place(key_node)}: duplicate key '{key}', first given at "
                    f"{self.where(*keys, key)}. Keep one of them."
                )
            else:
                self._places[*keys, key] = place(key_node)
                own[key] = self._plain(value_node, (*keys, key), label)
        return merged | own
