"""What the suites and the benchmark share. Start them through their scripts, which install the tools."""
