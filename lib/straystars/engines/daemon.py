"""The parent of a local Spark's Python workers: PySpark's own, but imported from the driver's installed copy.

Spark puts a zip of PySpark's sources first on the path, and those would be compiled anew for every job.
"""

import runpy
import sys

if __name__ == "__main__":
    sys.path.sort(key=lambda entry: entry.endswith(".zip"))
    runpy.run_module("pyspark.daemon", run_name="__main__")
