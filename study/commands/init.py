"""`study init`"""

from pathlib import Path

from study.commands import Outcome
from study.errors import InputError, suggest


def _examples() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel carries them inside the package, and a checkout beside it.
    homes = [
        home for parent in (package, package.parent) if (home := parent / "search_spaces").is_dir()
    ]
    return dict(sorted((path.stem, path) for path in homes[0].glob("*.yaml")))


def init(example: str | None) -> Outcome:
    examples = _examples()
    if example is None:
        about = {
            name: path.read_text("utf-8").split("\n")[0].lstrip("# ")
            for name, path in examples.items()
        }
        lines = [f"{name:20}{summary}" for name, summary in about.items()]
        return Outcome(
            {"examples": about}, "\n".join([*lines, "", "Write one out with `study init NAME`."])
        )
    if (name := example.removesuffix(".yaml")) not in examples:
        raise InputError(f"no example '{name}'. {suggest(name, examples)}")
    path, content = Path(f"{name}.yaml"), examples[name].read_bytes()
    if path.exists() and path.read_bytes() != content:
        raise InputError(
            f"{path} is already here, and nothing is overwritten. Rename or remove it."
        )
    path.write_bytes(content)
    return Outcome(
        {"file": str(path)}, f"Wrote {path}. Next: `study plan {path}` or `study run {path}`."
    )
