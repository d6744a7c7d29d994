"""The pages under Quality."""
