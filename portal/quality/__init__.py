"""The quality report, and the queues that feed it: look-backs, discrepancies, follow-up and workload."""
