"""`settings`: the resolved configuration as TOML, with each setting's meaning."""

import json
import textwrap
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from straystars.config import Config
from straystars.config.load import each_setting
from straystars.store.output import Draft, Output


def run(output: Output | None, config: Config) -> list[str]:
    lines = []
    for key, value, field in each_setting(config):
        lines += [f"# {line}" for line in textwrap.wrap(field.description or "", 118)]
        lines += [f"# {key} is unset" if value is None else f"{key} = {as_toml(value)}", ""]

    def build(draft: Draft) -> dict[str, Any]:
        (draft.folder / "settings.toml").write_bytes("\n".join(lines).encode())
        return {}

    if output is not None:
        output.step("settings", lines, build)
    return lines[:-1]


def as_toml(value: Any) -> str:
    value = to_jsonable_python(value)
    if isinstance(value, Mapping):
        pairs = (f"{as_toml(key)} = {as_toml(item)}" for key, item in value.items() if item is not None)
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
