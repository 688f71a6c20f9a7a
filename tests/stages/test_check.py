import pytest


def states(ended):
    return dict(line.split()[:2] for line in ended.out.splitlines())


def test_a_missing_cmdstan_is_named_but_is_no_failure(straystars, monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    ended = straystars("check")
    assert ended.status == 0
    assert states(ended).items() >= {"Java": "ok", "Spark": "ok", "Dask": "ok", "CmdStan": "missing"}.items()
    assert "but `runaways`" in ended.out


@pytest.mark.parametrize(
    ("says", "cause"), [(None, "There is no Java"), ('java version "1.8.0_402"', "is version 1.8")]
)
def test_a_missing_or_old_java_fails_and_the_rest_is_still_checked(straystars, monkeypatch, tmp_path, says, cause):
    if says:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "java").write_text(f"#!/bin/sh\necho '{says}' >&2\n")
        (tmp_path / "bin" / "java").chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    ended = straystars("check")
    assert (ended.status, ended.err) == (2, "straystars: The check of Java failed.\n")
    assert cause in ended.out
    assert states(ended)["Dask"] == "ok"


def test_a_dask_scheduler_is_checked(straystars):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp://",
        scheduler_port=0,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as dask:
        ended = straystars("check", "--set", f"dask.scheduler={dask.scheduler_address}")
        assert f"ran tasks at {dask.scheduler_address}" in ended.out
