"""Tables and answers, read from a run folder and nothing else."""
