"""`study init`"""

from itertools import chain
from pathlib import Path

from study.commands import Outcome
from study.errors import InputError, suggest


def _shipped(folder: str, *suffixes: str) -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel carries them inside the package, and a checkout beside it.
    home = package / folder if (package / folder).is_dir() else package.parent / folder
    return dict(sorted((path.stem, path) for path in home.iterdir() if path.suffix in suffixes))


def _summaries(files: dict[str, Path]) -> dict[str, str]:
    return {
        name: next(line[2:] for line in path.read_text("utf-8").split("\n") if line[:2] == "# ")
        for name, path in files.items()
    }


def _examples_and_recipes() -> tuple[dict[str, Path], dict[str, Path]]:
    return _shipped("search_spaces", ".yaml"), _shipped("recipes", ".yaml", ".sh")


def names() -> list[str]:
    return [*chain(*_examples_and_recipes()), "schema"]


def _write_schema() -> Outcome:
    from study.spec.json_schema import study_file_schema

    (path := Path("study.schema.json")).write_text(study_file_schema(), encoding="utf-8")
    line = f"# yaml-language-server: $schema={path}"
    return Outcome({"file": str(path)}, f"Wrote {path}. Start a study file with:\n{line}")


def init(example: str | None) -> Outcome:
    examples, recipes = _examples_and_recipes()
    if example == "schema":
        return _write_schema()
    if example is None:
        about = {"examples": _summaries(examples), "recipes": _summaries(recipes)}
        lists = [
            "\n".join(f"{name:20}{summary}" for name, summary in summaries.items())
            for summaries in about.values()
        ]
        advice = "Write one out with `study init NAME`. `study init schema` is for your editor."
        return Outcome(about, "\n\n".join([*lists, advice]))
    files = examples | recipes
    if (name := example.removesuffix(".yaml").removesuffix(".sh")) not in files:
        raise InputError(f"no example '{name}'. {suggest(name, names())}")
    path, content = Path(files[name].name), files[name].read_bytes()
    if path.exists() and path.read_bytes() != content:
        raise InputError(
            f"{path} is already here, and nothing is overwritten. Rename or remove it."
        )
    path.write_bytes(content)
    then = f"Next: `study plan {path}` or `study run {path}`."
    if name in recipes:
        then = "Its first lines say what to fill in, and how to submit it."
    return Outcome({"file": str(path)}, f"Wrote {path}. {then}")
