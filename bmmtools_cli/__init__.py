"""Recovery studies and design planning for Bayesian measurement models."""
