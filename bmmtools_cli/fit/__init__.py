"""The hierarchical fit: program assembly, preparation, engines and diagnostics."""
