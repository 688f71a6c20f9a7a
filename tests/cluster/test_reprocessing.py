"""A rerun does only what changed."""

import json
import shutil

import pyarrow.parquet as pq

from tests.cluster.jobs import RUN_TABLES, results, scanned_parts


def test_new_and_altered_files_are_scanned_and_removed_ones_drop_out(straystars, survey, tmp_path):
    files, out = tmp_path / "files", tmp_path / "out"
    files.mkdir()
    for number in range(4):
        shutil.copy(survey / f"part-{number:02}.parquet", files)
    straystars("scan", files, "-o", out)
    before = scanned_parts(out)

    (files / "part-00.parquet").unlink()
    pq.write_table(pq.read_table(files / "part-01.parquet")[:600], files / "part-01.parquet")
    shutil.copy(survey / "part-04.parquet", files)
    assert straystars("scan", files, "-o", out).out.startswith("Scanned 3,600 rows")

    straystars("scan", files, "-o", tmp_path / "afresh")
    assert results(out) == results(tmp_path / "afresh")
    assert len(before.items() & scanned_parts(out).items()) == 2
    assert {part.name for part in (out / "work").iterdir() if part.is_dir()} == set(scanned_parts(tmp_path / "afresh"))


def test_nothing_to_do_and_a_new_traceback_setting_need_no_java(launch, survey, quick, finished, undisturbed_run):
    command, parts = ("run", survey, "-o", finished, *quick), scanned_parts(finished)
    manifest = (finished / "manifest.json").read_text()
    launch(*command, JAVA_HOME=finished).end()
    assert (finished / "manifest.json").read_text() == manifest

    launch(*command, "--set", "traceback.orbits=32", JAVA_HOME=finished).end()
    found = results(finished, RUN_TABLES)
    assert {name for name in found if found[name] != undisturbed_run[name]} == {
        "candidates.parquet",
        "traceback.parquet",
    }
    assert scanned_parts(finished) == parts
    assert (
        json.loads(manifest)["steps"]["scan"] == json.loads((finished / "manifest.json").read_text())["steps"]["scan"]
    )
