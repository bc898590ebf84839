"""Predicts how a program built by mekc scales on a described machine."""


class Failure(Exception):
    """Something that the user can put right. Its text is complete, with any file and line."""
