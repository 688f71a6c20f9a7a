"""A finished directory as `report` and `explain` read it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from straystars.config import Config
from straystars.config.load import each_setting, with_settings
from straystars.errors import InputError
from straystars.storage import Location
from straystars.store.manifest import Step

_OF_THIS_JOB = ("report", "spark", "dask", "storage")


@dataclass(frozen=True)
class Finished:
    """One step, and the folder that its files are in."""

    step: Step
    folder: Location

    def file(self, name: str) -> Location:
        file = self.folder / name
        if file.info().size != self.step.files[name]:
            raise InputError(f"{file} has changed or gone since it was written: run the job that made it again.")
        return file

    def table(self, name: str, columns: Iterable[str] | None = None) -> pa.Table:
        """Those of the columns that the file has."""
        file = self.file(name)
        if columns is None:
            return file.read_parquet()
        present = pq.read_schema(file.path, filesystem=file.filesystem).names
        return file.read_parquet([column for column in columns if column in present])

    def files_under(self, folder: str) -> list[str]:
        return sorted(name for name in self.step.files if name.startswith(f"{folder}/"))


def stored_config(stored: Mapping[str, Any], config: Config) -> Config:
    """The settings in a manifest, with this job's own for where it runs and how it reports.

    A setting that this version no longer has is passed over, and one that the manifest lacks takes its default.
    """
    missing, settings = object(), {}
    for key, present, _ in each_setting(config):
        value = reduce(lambda tree, name: tree if tree is missing else tree.get(name, missing), key.split("."), stored)
        if key.startswith(_OF_THIS_JOB):
            settings[key] = present
        elif value is not missing:
            settings[key] = value
    return with_settings(Config(), settings)


def search_steps(steps: Mapping[str, Finished]) -> tuple[Finished | None, Finished | None]:
    """The scan and the characterisation. A scan that was not the source of the characterised stars is left out."""
    scan, characterise = steps.get("scan"), steps.get("characterise")
    return None if characterise and "scan" not in characterise.step.after else scan, characterise
