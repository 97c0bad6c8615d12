"""How an answer is written and measured: lanes, and one file for each decoder."""
