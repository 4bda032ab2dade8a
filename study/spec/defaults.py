"""A table of defaults, and the configs that it makes of a study file's values."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from study.spec.settings import LENGTHS, OWN_CODE, SETTINGS, SHAPE, USING_ADAM, Settings, Value
from study.user_code import Reference

# Those that `why_no_config` looks at.
CONSTRAINED = ("architecture", "attention", "hidden_size", "heads", "schedule", *LENGTHS)
# A parent's values of these take the place of the defaults. Only its shape is binding.
INHERITED = SHAPE | {"window", "position_loss", "beam_size", "length_penalty", "replace_unknown"}


class Derived(BaseModel):
    """A default that is a multiple of another setting, or is looked up by its value."""

    setting: str
    times: int = 1
    lookup: dict[str, Value] = {}
    otherwise: Value | None = None  # for a value that is not in `lookup`

    def given(self, values: Mapping[str, Any]) -> Any:
        value = values[self.setting]
        return self.lookup.get(str(value), self.otherwise) if self.lookup else self.times * value


def _take_like_rates(*configs: Mapping[str, Any]) -> bool:
    optimizers = {config["optimizer"] for config in configs}
    return len(optimizers) == 1 or optimizers == {*USING_ADAM}


class Defaults(BaseModel):
    """A study stores its own table, so the current defaults are free to change."""

    architecture: str
    by_architecture: dict[str, dict[str, Value | Derived]]
    fine_tuning: dict[str, Value | Derived]  # in place of those, under `start_from`
    bleu_tokenizer: str | None  # None where the study has only ever named its own
    corpus_size: str | None = None  # that the table is for, if it is for one
    verdict_metric: str = "test_bleu"
    seeds_under_tune: int = 3  # how many, where the file lists none
    parents: dict[str, dict[str, Value]] = {}  # the settings of each export in `start_from`

    def fill(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """A value for every setting that has a default, whether it applies or not."""
        given = {name: value for name, value in chosen.items() if value is not None}
        own = self.parents.get(given.get("start_from", "none"))
        # A config that starts from nothing is to be compared with those that have a parent.
        parent = own or next(iter(self.parents.values()), {})
        given = {name: parent[name] for name in parent if name in INHERITED} | given
        table = self.by_architecture[given.setdefault("architecture", self.architecture)]
        values: dict[str, Any] = table | (self.fine_tuning if own else {}) | given
        values |= {n: v.given(values) for n, v in values.items() if type(v) is Derived}
        if own and "learning_rate" not in given and _take_like_rates(values, own):
            # A wide model takes lower rates than this corpus' table has.
            values["learning_rate"] = min(values["learning_rate"], own["learning_rate"])
        is_auto = values["epochs"] == "auto" and "updates" not in values
        return values | {"schedule": "resumable"} if is_auto else values

    def resolve(self, chosen: Mapping[str, Any]) -> Settings:
        """Fill in the defaults around checked values, and clear what does not apply."""
        values = self.fill(chosen)
        applying = {name: value for name, value in values.items() if SETTINGS[name].applies(values)}
        if not any(Reference.parse(applying.get(name)) for name in OWN_CODE):
            applying.pop("code_digest", None)
        return Settings.of(applying)

    def why_no_config(self, chosen: Mapping[str, Any]) -> str | None:
        """Why these values together have no meaning, if they have none."""
        values = self.fill(chosen)
        if chosen.get("schedule") not in (None, values["schedule"]) and "epochs" not in chosen:
            return "the standard schedule needs a length, in epochs or updates"
        if values["architecture"] != "transformer":
            return None
        if values["attention"] == "none":
            return "without attention, a Transformer's decoder would see nothing of the source"
        if values["hidden_size"] % values["heads"]:
            return (
                "a Transformer's heads share hidden_size equally, so it must be a multiple of heads"
            )
        return None
