"""How the lab's machines are doing: queues, workers, failures and free disk."""
