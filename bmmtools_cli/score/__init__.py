"""Array functions that turn draws and truths into estimates, metrics and verdicts."""
