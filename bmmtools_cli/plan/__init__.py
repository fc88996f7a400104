"""A YAML file becomes frozen configs; mistakes are reported with file, line and remedy."""
