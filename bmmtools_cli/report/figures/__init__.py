"""Figures of a run, drawn from its cell files."""
