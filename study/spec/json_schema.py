"""The study file as a JSON Schema, for editors. It follows from the same declarations."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from study.spec import schema as sections
from study.spec.settings import OWN_CODE, SETTABLE, SETTINGS

_TEXT = {"type": "string"}
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
# Older YAML, as some editors read it, takes 1e-3 for text.
_EXPONENT = {"type": "string", "pattern": r"^[0-9.]+[eE][-+]?[0-9]+$"}


def _any_of(*forms: JsonSchemaValue) -> JsonSchemaValue:
    return {"anyOf": list(forms)}


def _list_of(item: JsonSchemaValue) -> JsonSchemaValue:
    return {"type": "array", "items": item}


def _keys(properties: JsonSchemaValue) -> JsonSchemaValue:
    return {"type": "object", "properties": properties, "additionalProperties": False}


class _WithShortForms(GenerateJsonSchema):
    """Validators also take shorter forms than the types that they give."""

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        full, validator = super().function_before_schema(schema), schema["function"]["function"]
        if validator is sections.as_list:
            return _any_of(full, full["items"])
        if validator is sections.auto_as_none:
            return _any_of(full, {"const": "auto"})
        if validator is sections.named_sets:
            return _any_of(full, _TEXT, _list_of(_TEXT))
        if validator is sections.by_set:
            return _any_of(full, _TEXT, _list_of(_TEXT))
        return full

    def function_wrap_schema(self, schema: Any) -> JsonSchemaValue:
        paths = _any_of(_TEXT, _list_of(_TEXT))
        if schema["function"]["function"] is sections.corpus_or_translated:
            translated = _keys({"source": paths, "target": paths, "translate_with": _TEXT})
            files = super().function_wrap_schema(schema)
            return _any_of(files, translated | {"required": ["translate_with"]})
        return _any_of(_TEXT, _keys({"source": _TEXT, "target": paths}))

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _value(name: str) -> JsonSchemaValue:
    setting = SETTINGS[name]
    if setting.choices:
        own = [{"type": "string", "pattern": r"\.py:\w+$"}] if name in OWN_CODE else []
        return _any_of({"enum": [*setting.choices]}, *own)
    value: JsonSchemaValue = {"type": _TYPES[setting.kind]}
    if not setting.numeric:
        return value
    value["minimum"] = setting.low
    if setting.high < float("inf"):
        value["maximum"] = setting.high
    return _any_of(value, _EXPONENT, *({"const": word} for word in setting.words))


def study_file_schema() -> str:
    schema = sections.StudySpec.model_json_schema(schema_generator=_WithShortForms)
    parts, keys = schema["$defs"], schema["properties"]
    for name in ("AlignmentSpec", "MetricSpec"):
        parts[name] = _any_of(parts[name], _TEXT)
    for end in ("low", "high"):
        parts["Range"]["properties"][end] = _any_of({"type": "number"}, _EXPONENT)
    values, axes = {}, {}
    for name in SETTABLE:
        setting, parts[name] = SETTINGS[name], _value(name)
        about: JsonSchemaValue = {"description": setting.meaning}
        if setting.needs:
            about["description"] += f" It applies where {setting.condition}."
        one, ranges = {"$ref": f"#/$defs/{name}"}, [{"$ref": "#/$defs/Range"}]
        values[name] = one | about
        axes[name] = about | _any_of(one, _list_of(one), *(ranges if setting.numeric else []))
    parts["Axes"], keys["base"] = _keys(axes), _keys(values)
    keys["space"] = keys["tune"] = {"$ref": "#/$defs/Axes"}
    parts["Step"] = _keys({"name": _TEXT, **values}) | {"required": ["name"]}
    schema |= {"title": "An nmt-study study file", "required": ["data"]}
    return json.dumps({"$schema": _WithShortForms.schema_dialect, **schema}, indent=1) + "\n"
