"""Starting and stopping the JVM for a job that spark-submit did not start."""

import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyspark
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway

from straystars.errors import InputError
from straystars.sources import cache_folder
from straystars.store.parts import make_key

JAVA_ADVICE = "install it with `conda install -c conda-forge openjdk=17`, or set JAVA_HOME"

# A local JVM only schedules, so it is tuned to start fast rather than to run hot.
_QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto -Xlog:disable"


def find_java() -> str | None:
    """The Java that Spark will use: JAVA_HOME's, the one on the PATH, or the one beside this Python."""
    if home := os.environ.get("JAVA_HOME"):
        return shutil.which("java", path=Path(home) / "bin")
    return shutil.which("java", path=os.pathsep.join([str(Path(sys.prefix) / "lib/jvm/bin"), *os.get_exec_path()]))


@contextmanager
def own_jvm(conf: pyspark.SparkConf, is_local: bool) -> Iterator[Any]:
    """A gateway to a new JVM, whose chatter is kept off the terminal and which is gone when the block ends."""
    java = find_java()
    if java is None:
        raise InputError(f"Spark needs Java 17 or later: {JAVA_ADVICE}.")
    if Path(java).is_relative_to(sys.prefix):
        os.environ.setdefault("JAVA_HOME", str(Path(java).parent.parent))

    # A class-data archive halves the start-up. The first JVM writes it as it exits.
    binary = Path(java).resolve()
    archive = cache_folder() / f"spark-{make_key(str(binary), binary.stat().st_mtime, _jar_times())}.jsa"
    draft = archive.with_suffix(f".{uuid.uuid4().hex}")
    if is_local:
        sharing = f"SharedArchiveFile={archive}" if archive.exists() else f"ArchiveClassesAtExit={draft}"
        conf.set("spark.driver.defaultJavaOptions", f'{_QUICK_START} "-XX:{sharing}"')

    with tempfile.TemporaryFile() as log:
        try:
            gateway = launch_gateway(conf, {"stdout": log, "stderr": log})
        except PySparkRuntimeError:
            log.seek(0)
            said = " ".join(log.read().decode(errors="replace").split())[-300:]
            raise InputError(f"Spark, which needs Java 17 or later, did not start with {java}: {said}") from None
        try:
            yield gateway
        except BaseException:
            gateway.proc.kill()
            raise
        finally:
            gateway.close()
            gateway.proc.stdin.close()  # its cue to exit
            try:
                if gateway.proc.wait(timeout=60) == 0 and draft.exists():
                    draft.replace(archive)
            except subprocess.TimeoutExpired:
                gateway.proc.kill()
            draft.unlink(missing_ok=True)
            pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None


def _jar_times() -> dict[str, float]:
    return {str(jar): jar.stat().st_mtime for jar in (Path(pyspark.__file__).parent / "jars").glob("spark-core*")}
