"""The pages and the API for a patient's record: her details, her duplicates and their merging."""
