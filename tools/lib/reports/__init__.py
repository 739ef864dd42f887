"""What the tools print: the tally of tools/test, and the tables of tools/bench."""
