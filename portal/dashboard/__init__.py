"""The lab's figures: what is waiting, how long cases take, and what was reported."""
