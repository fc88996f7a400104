"""The cells of each stage and what they store."""
