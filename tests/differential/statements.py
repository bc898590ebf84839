"""The parts of a random kernel that the shrinker may remove."""
from dataclasses import dataclass, field
from typing import Iterator


@dataclass
class Statement:
    """A line, or the lines around a block."""
    head: str
    body: list["Statement"] = field(default_factory=list)
    tail: str = ""
    needs: list[str] = field(default_factory=list)  # Definitions that go before the kernel.

    def lines(self, indent: int) -> list[str]:
        inner = [line for statement in self.body for line in statement.lines(indent + 2)]
        return [" " * indent + self.head, *inner, *([" " * indent + self.tail] * bool(self.tail))]


def blocks_in(body: list[Statement]) -> Iterator[list[Statement]]:
    yield body
    for statement in body:
        yield from blocks_in(statement.body)
