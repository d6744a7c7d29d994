"""Whole slides: a scanner's file is read and judged one region at a time, and never held in memory."""
