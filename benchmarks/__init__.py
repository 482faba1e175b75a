"""One script for each table or figure in the docs: `python -m benchmarks.NAME`."""
