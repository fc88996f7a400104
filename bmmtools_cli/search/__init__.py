"""`search`: choosing designs and replications until a target has its answer."""
