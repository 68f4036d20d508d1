"""Jobs, worker processes, the cache and the cluster."""
