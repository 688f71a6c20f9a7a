"""One module per job: plan the work, call an engine, record the result."""
