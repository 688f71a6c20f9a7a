"""The main faults of local mode. Each ends with the same command giving the undisturbed result."""

import os
import signal

import pytest

from tests.cluster.jobs import results, scanned_parts
from tests.cluster.services import HOST, free_port, wait_for


def test_after_the_driver_is_killed_only_the_lost_parts_are_scanned(
    launch, straystars, survey, quick, undisturbed_scan, tmp_path
):
    command = "scan", survey, "-o", tmp_path, *quick
    job = launch(*command)
    job.until(lambda: job.living("java"), pause=0.3)
    second = straystars(*command)
    assert (second.status, "Another straystars job" in second.err) == (75, True)

    job.until(lambda: scanned_parts(tmp_path))
    job.process.kill()
    wait_for(lambda: not job.living())
    kept = scanned_parts(tmp_path)
    for reader in ("report", tmp_path), ("characterise", tmp_path, "-o", tmp_path / "other"):
        assert straystars(*reader).status == 2

    assert straystars(*command).status == 0
    assert results(tmp_path) == undisturbed_scan
    assert kept.items() <= scanned_parts(tmp_path).items()


def test_ctrl_c_twice_leaves_no_jvm_and_the_last_result_whole(launch, survey, finished, undisturbed_scan, tmp_path):
    before, scratch = scanned_parts(finished), tmp_path / "scratch"
    scratch.mkdir()
    job = launch("scan", survey, "-o", finished, "--set", "scan.halo_probability=0.987", TMPDIR=scratch)
    job.until(lambda: scanned_parts(finished) != before)
    for _ in range(2):
        os.killpg(job.process.pid, signal.SIGINT)
    assert job.end(130) == "straystars: Interrupted; the same command resumes.\n"
    assert job.living("java") == []
    wait_for(lambda: not job.living())
    assert results(finished) == undisturbed_scan
    assert list(scratch.iterdir()) == []


def test_a_small_input_needs_no_java_and_resumes_to_sparks_result(launch, survey, quick, undisturbed_scan, tmp_path):
    command = "scan", survey, "-o", tmp_path, *quick
    job = launch.plain(*command, JAVA_HOME=tmp_path / "none")
    job.until(lambda: scanned_parts(tmp_path), pause=0.002)
    job.process.send_signal(signal.SIGINT)
    assert job.end(130) == "straystars: Interrupted; the same command resumes.\n"
    launch.plain(*command, JAVA_HOME=tmp_path / "none").end()
    assert results(tmp_path) == undisturbed_scan
    assert "needs Java" in launch("scan", survey, "-o", tmp_path / "other", JAVA_HOME=tmp_path / "none").end(2)


def test_a_part_that_lost_a_file_is_scanned_again(straystars, survey, quick, finished, undisturbed_scan):
    damaged, *whole = scanned_parts(finished).items()
    (finished / "work" / damaged[0] / "halo.parquet").unlink()
    (finished / "funnel.json").unlink()
    assert straystars("scan", survey, "-o", finished, *quick).status == 0
    assert results(finished) == undisturbed_scan
    assert scanned_parts(finished).items() & {damaged, *whole} == set(whole)


@pytest.mark.parametrize(("master", "status"), [("spark://{host}:{port}", 75), ("spark://{host}", 2)])
def test_a_master_that_does_not_answer_is_told_from_a_misspelt_one(launch, survey, tmp_path, master, status):
    master = master.format(host=HOST, port=free_port())
    (line,) = launch("scan", survey, "-o", tmp_path, "--set", f"spark.master={master}").end(status).splitlines()
    assert master in line
