"""Turns the file that MEREPORT names into advice and one self-contained page."""
