"""Random C++ integer expressions, with enough known about their values to keep them legal."""
import random
from dataclasses import dataclass

TYPES = {
    "int": (-2**31, 2**31 - 1),
    "unsigned": (0, 2**32 - 1),
    "long long": (-2**63, 2**63 - 1),
    "size_t": (0, 2**64 - 1),
    "short": (-2**15, 2**15 - 1),
    "unsigned char": (0, 255),
}
WRAPPING = {"int": "unsigned", "long long": "size_t"}
RANKS = ["int", "unsigned", "long long", "size_t"]


@dataclass(frozen=True)
class Expression:
    text: str
    type: str
    low: int
    high: int


def typed(text: str, kind: str, low: int, high: int) -> Expression:
    """A value outside its type has wrapped round, and may then be anything."""
    least, most = TYPES[kind]
    if low < least or high > most:
        low, high = least, most
    return Expression(text, kind, low, high)


def constant(value: int) -> Expression:
    if value > TYPES["int"][1]:
        return Expression(f"{value}u", "unsigned", value, value)
    return Expression(f"({value})" if value < 0 else str(value), "int", value, value)


def cast(value: Expression, kind: str) -> Expression:
    if value.type == kind:
        return value
    result = typed(f"({kind}){value.text}", kind, value.low, value.high)
    return result if kind in RANKS else Expression(f"(int){result.text}", "int", result.low,
                                                   result.high)


def alike(a: Expression, b: Expression) -> tuple[Expression, Expression]:
    kind = max(a.type, b.type, key=RANKS.index)
    return cast(a, kind), cast(b, kind)


def arithmetic(operator: str, a: Expression, b: Expression) -> Expression:
    a, b = alike(a, b)
    corners = [{"+": x + y, "-": x - y, "*": x * y}[operator]
               for x in (a.low, a.high) for y in (b.low, b.high)]
    least, most = TYPES[a.type]
    if a.type in WRAPPING and (min(corners) < least or max(corners) > most):
        # Signed overflow is undefined, so this one is done without a sign.
        return cast(arithmetic(operator, cast(a, WRAPPING[a.type]), b), a.type)
    return typed(f"({a.text} {operator} {b.text})", a.type, min(corners), max(corners))


def division(operator: str, a: Expression, divisor: Expression) -> Expression:
    """The divisor is never zero, nor -1."""
    a, divisor = alike(a, divisor)
    text = f"({a.text} {operator} {divisor.text})"
    size = max(abs(divisor.low), abs(divisor.high))
    if operator == "%":
        return typed(text, a.type, -(size - 1) if a.low < 0 else 0, size - 1)
    if divisor.low > 0:
        return typed(text, a.type, min(0, a.low // divisor.low), max(0, a.high // divisor.low))
    largest = max(abs(a.low), abs(a.high))
    return typed(text, a.type, -largest, largest)


def extreme(name: str, a: Expression, b: Expression) -> Expression:
    a, b = alike(a, b)
    pick = min if name == "min" else max
    return typed(f"{name}({a.text}, {b.text})", a.type, pick(a.low, b.low), pick(a.high, b.high))


def masked(a: Expression, mask: Expression) -> Expression:
    """The mask is not negative."""
    a, mask = alike(a, mask)
    return typed(f"({a.text} & {mask.text})", a.type, 0, mask.high)


class Scope:
    """The values that an expression may use at one point of a kernel."""

    def __init__(self, rng: random.Random, indices: list[Expression], sizes: list[Expression],
                 others: list[Expression]):
        self.rng = rng
        self.indices = indices  # These differ between threads or iterations.
        self.sizes = sizes  # Launch values that are at least 1.
        self.others = others

    def with_index(self, index: Expression) -> "Scope":
        # A new name is listed twice, so that it tends to be used.
        return Scope(self.rng, [*self.indices, index, index], self.sizes, self.others)

    def size(self) -> Expression:
        if self.rng.random() < 0.4:
            return constant(self.rng.choice([2, 3, 4, 7, 16, 32, 100, 128]))
        return self.rng.choice(self.sizes)

    def uniform(self) -> Expression:
        small = constant(self.rng.randint(-5, 9))
        return self.rng.choice([small, small, self.size(), self.rng.choice(self.others),
                                arithmetic("-", self.size(), constant(1)),
                                division("/", self.rng.choice(self.sizes), constant(2))])

    def index(self, depth: int) -> Expression:
        rng = self.rng
        if depth == 0:
            return rng.choice(self.indices)
        a = self.index(rng.randrange(depth))
        return rng.choices(*zip(
            (lambda: arithmetic(rng.choice("+-"), a, self.uniform()), 8),
            (lambda: arithmetic("-", self.uniform(), a), 2),
            (lambda: arithmetic(rng.choice("++-"), a, self.index(depth - 1)), 4),
            (lambda: arithmetic("+", arithmetic("*", a, self.size()), self.index(depth - 1)), 6),
            (lambda: arithmetic("*", a, self.uniform()), 2),
            (lambda: arithmetic("*", a, self.index(0)), 1),
            (lambda: arithmetic("*", cast(a, "unsigned"), constant(
                rng.choice([2**31 + 1, 2**32 - 1, 2654435761, 2**28]))), 1),
            (lambda: division(rng.choice("/%"), a, self.size()), 5),
            (lambda: division(rng.choice("/%"), cast(a, "int"), constant(-rng.randint(2, 9))), 0.5),
            (lambda: self.regrouped(a), 2),
            (lambda: extreme(rng.choice(["min", "max"]), a, self.uniform()), 3),
            (lambda: cast(a, rng.choice(list(TYPES))), 4),
            (lambda: self.bits(a), 3),
            (lambda: self.choice(a, self.index(depth - 1)), 2),
        ))[0]()

    def regrouped(self, a: Expression) -> Expression:
        """Splits an index into row and column, and joins them again, perhaps differently."""
        width = self.size()
        row, column = division("/", a, width), division("%", a, width)
        if self.rng.random() < 0.3:
            row, column = column, row
        pitch = self.rng.choice([width, width, self.size()])
        return arithmetic("+", arithmetic("*", row, pitch), column)

    def bits(self, a: Expression) -> Expression:
        places, form = self.rng.randint(1, 7), self.rng.randrange(5)
        if form == 0:
            return typed(f"({a.text} >> {places})", a.type, a.low >> places, a.high >> places)
        if form == 1:
            return masked(a, constant(self.rng.choice([2**places - 1, places])))
        if form == 2:
            return masked(a, arithmetic("-", self.size(), constant(1)))
        if form == 3:
            return typed(f"({a.text} & ~({a.type}){2**places - 1})", a.type,
                         a.low - 2**places, a.high)
        a, b = alike(a, self.size())
        return typed(f"({a.text} {self.rng.choice('^|')} {b.text})", a.type,
                     a.low - b.high, a.high + b.high)

    def choice(self, a: Expression, b: Expression) -> Expression:
        a, b = alike(a, b)
        return typed(f"({self.condition(0)} ? {a.text} : {b.text})", a.type,
                     min(a.low, b.low), max(a.high, b.high))

    def condition(self, depth: int) -> str:
        if depth > 0 and self.rng.random() < 0.3:
            joint = self.rng.choice(["&&", "&&", "||"])
            return f"({self.condition(depth - 1)} {joint} {self.condition(depth - 1)})"
        other = self.index(0) if self.rng.random() < 0.2 else self.uniform()
        a, b = alike(self.index(depth), other)
        return f"({a.text} {self.rng.choice(['<', '<', '<=', '>', '>=', '==', '!='])} {b.text})"
