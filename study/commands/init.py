"""`study init`"""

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


def init(example: str | None) -> Outcome:
    examples, recipes = _shipped("search_spaces", ".yaml"), _shipped("recipes", ".yaml", ".sh")
    if example is None:
        about = {"examples": _summaries(examples), "recipes": _summaries(recipes)}
        lists = [
            "\n".join(f"{name:20}{summary}" for name, summary in summaries.items())
            for summaries in about.values()
        ]
        return Outcome(about, "\n\n".join([*lists, "Write one out with `study init NAME`."]))
    files = examples | recipes
    if (name := example.removesuffix(".yaml").removesuffix(".sh")) not in files:
        raise InputError(f"no example '{name}'. {suggest(name, files)}")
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
