"""The measurement models, one module each, and the interface that they share."""
