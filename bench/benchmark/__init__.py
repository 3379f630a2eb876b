"""The benchmark: `compare` prints the tables, `hot` shows where the code loses. Start it with bench/run."""
