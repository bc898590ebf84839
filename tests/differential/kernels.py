"""Random kernels whose results do not depend on the order in which threads run.

A kernel reads `in` and `table`. Each thread writes its own elements of `own`. Any thread may write
any element of `out`, but all write the same value there. `total` sees one kind of atomic operation.
"""
import random
from dataclasses import dataclass

from expressions import (Expression, Scope, arithmetic, cast, constant, division, extreme, masked,
                         typed)
from features import KERNEL_FEATURES, FeatureWriter
from statements import Statement, blocks_in

REACH = 4000  # Every index lies strictly between -REACH and REACH.
MOST_BLOCKS = {1: (24, 1, 1), 2: (7, 6, 1), 3: (4, 3, 4)}
MOST_THREADS = {1: (40, 1, 1), 2: (8, 4, 1), 3: (4, 2, 2)}
MOST_N, MOST_M, MOST_K, MOST_ENTRY = 60, 24, 9, 50

# The text before and after a kernel's body, and an expression for its address. @ is its number.
FORMS = {
    "plain": ("__global__ void kernel_@(PARAMETERS) {", "}", "kernel_@"),
    "static": ("namespace space { static __global__ void __launch_bounds__(64) "
               "kernel_@(PARAMETERS) {", "} }", "space::kernel_@"),
    "template": ("template <class T> __global__ void kernel_@(PARAMETERS) {", "}",
                 "kernel_@<short>"),
    "functor": ("struct Body_@ { __device__ void operator()(PARAMETERS) const {", "} };",
                "each<Body_@, 64>"),
    "local": ("Kernel kernel_@() { struct Body { __device__ void operator()(PARAMETERS) const {",
              "} }; return each<Body>; }", "kernel_@()"),
}
MAIN_FILE, USER_HEADER, SYSTEM_HEADER = "program.cu", "user.h", "system/library.h"


@dataclass
class Kernel:
    number: int
    rank: int
    form: str
    file: str
    helpers_file: str
    adds_offsets: bool
    body: list[Statement]

    def spelt(self, text: str) -> str:
        return text.replace("@", str(self.number))

    def address(self) -> str:
        return self.spelt(FORMS[self.form][2])

    def helpers(self) -> list[str]:
        return list(dict.fromkeys(need for block in blocks_in(self.body) for statement in block
                                  for need in statement.needs))

    def source(self) -> str:
        body = [line for part in self.body for line in part.lines(2)]
        lines = [f"  const int {axis} = blockIdx.{axis} * blockDim.{axis} + threadIdx.{axis};"
                 for axis in "xyz"]
        if any("[id]" in line for line in body):
            lines.append("  const int id = (z * gridDim.y * blockDim.y + y) * gridDim.x * "
                         "blockDim.x + x;")
        lines += ["  ADD_OFFSETS;"] * self.adds_offsets
        head, tail, _ = FORMS[self.form]
        return "\n".join([self.spelt(head), *lines, "  unsigned sum = k;", *body, tail, ""])


class KernelWriter:
    def __init__(self, rng: random.Random):
        self.rng = rng
        self.rank = rng.choice([1, 1, 1, 2, 2, 3])
        self.atomic = rng.choice(["Add", "Sub", "Min", "Max", "And", "Or", "Xor"])
        self.names = 0

    def write(self, number: int, features: list[str]) -> Kernel:
        indices, sizes = [], [Expression("n", "int", 1, MOST_N),
                              Expression("m", "unsigned", 1, MOST_M),
                              Expression("(int)m", "int", 1, MOST_M)] * 2
        for axis, blocks, threads in zip("xyz"[:self.rank], MOST_BLOCKS[self.rank],
                                         MOST_THREADS[self.rank]):
            indices += [Expression(axis, "int", 0, blocks * threads - 1)] * 4
            indices += [Expression(f"blockIdx.{axis}", "unsigned", 0, blocks - 1),
                        Expression(f"threadIdx.{axis}", "unsigned", 0, threads - 1)]
            sizes += [Expression(f"blockDim.{axis}", "unsigned", 1, threads),
                      Expression(f"gridDim.{axis}", "unsigned", 1, blocks)]
        others = [Expression("k", "int", -MOST_K, MOST_K)] * 4
        others.append(Expression("table[k]", "int", 0, MOST_ENTRY))
        scope = Scope(self.rng, indices, sizes, others)
        body = [self.statement(scope, 2, False) for _ in range(self.rng.randint(1, 3))]
        form, files = "plain", [MAIN_FILE] * 2
        if "forms" in features and self.rng.random() < 0.3:
            form = self.rng.choice(list(FORMS))
            order = [SYSTEM_HEADER, USER_HEADER, MAIN_FILE]
            files = sorted(self.rng.choices(order, k=2), key=order.index, reverse=True)
        writer = FeatureWriter(self.rng, number, form, lambda: cast(
            masked(scope.index(self.rng.randint(0, 1)), constant(1023)), "int").text)
        drawn = [statement for feature, share in KERNEL_FEATURES.items()
                 if feature in features and self.rng.random() < share
                 for statement in getattr(writer, feature)()]
        return Kernel(number, self.rank, form, files[0], files[1], self.rng.random() < 0.7,
                      [*drawn, *body, self.own_write()])

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def access(self, scope: Scope, use: str) -> Statement:
        """`use` with a random index for {0}, kept in bounds in one of the ways that people do."""
        index, name = scope.index(self.rng.randint(0, 3)), self.fresh("j")
        guard = ""
        if index.low <= -REACH or index.high >= REACH:
            form = self.rng.randrange(5)
            if form == 0:
                index = division("%", index, constant(self.rng.choice([REACH, 1024, 77])))
            elif form == 1:
                index = masked(index, constant(2047))
            elif form == 2:
                index = extreme("min", extreme("max", index, constant(0)), constant(REACH - 1))
            else:
                guard = f"if ({name} >= 0 && {name} < {REACH}) "
        definition = f"const {index.type} {name} = {index.text};"
        return Statement(f"{{ {definition} {guard}{use.format(name)} }}")

    def statement(self, scope: Scope, depth: int, in_loop: bool) -> Statement:
        rng = self.rng
        nested = 1 if depth else 0
        store = "[{0}] = {0} * 977u + k + in[{0}];"
        exits = ["return", "break", "continue"] if in_loop else ["return"]
        return rng.choices(*zip(
            (lambda: self.access(scope, "sum = sum * 31 + in[{0}];"), 10),
            (lambda: self.access(scope, "out" + store), 4),
            (lambda: self.access(scope, f"atomic{self.atomic}(&total[{{0}}], sum * 40503u);"), 1.5),
            (lambda: self.access(scope, "((volatile unsigned*)out)" + store), 0.1),
            (lambda: Statement(f"if {scope.condition(1)} {rng.choice(exits)};"), 1.5),
            (lambda: Statement(f"if (sum % 5 == 0) {rng.choice(exits)};"), 0.5),
            (lambda: self.block(f"if {scope.condition(2)} {{", "}", scope, depth, in_loop),
             4 * nested),
            (lambda: self.look_up(scope, depth, in_loop), 2 * nested),
            (lambda: self.loop(scope, depth), 5 * nested),
            (lambda: self.carried(scope, depth), 2 * nested),
            (lambda: self.rounded(scope, depth, in_loop), 1.5 * nested),
        ))[0]()

    def block(self, head: str, tail: str, scope: Scope, depth: int, in_loop: bool) -> Statement:
        body = [self.statement(scope, depth - 1, in_loop) for _ in range(self.rng.randint(1, 2))]
        return Statement(head, body, tail)

    def look_up(self, scope: Scope, depth: int, in_loop: bool) -> Statement:
        name, place = self.fresh("entry"), masked(scope.index(1), constant(1023))
        return self.block(f"{{ const int {name} = table[{place.text}];", "}",
                          scope.with_index(Expression(name, "int", 0, MOST_ENTRY)), depth, in_loop)

    def loop(self, scope: Scope, depth: int) -> Statement:
        rng, i = self.rng, self.fresh("i")
        kind = rng.choice(["int", "int", "unsigned", "size_t", "long long"])
        size = cast(extreme("min", scope.size(), constant(20)), kind)
        start = cast(rng.choice([index for index in scope.indices if index.low >= 0]), kind)
        end = arithmetic("+", start, size)
        step = cast(scope.size(), kind)
        forms = [
            (f"for ({kind} {i} = 0; {i} < {size.text}; ++{i}) {{", "}", 0, size.high),
            (f"for ({kind} {i} = 0; {i} != {size.text}; ++{i}) {{", "}", 0, size.high),
            (f"for ({kind} {i} = {start.text}; {i} <= {end.text}; {i} += {step.text}) {{", "}",
             0, end.high),
            (f"for ({kind} {i} = x; {i} < n * 9; {i} += blockDim.x * gridDim.x) {{", "}",
             0, MOST_N * 9),
            (f"for ({kind} {i} = x, end = n * 9, step = blockDim.x * gridDim.x; {i} < end; "
             f"{i} = {i} < end - step ? {i} + step : end) {{", "}", 0, MOST_N * 9),
            (f"for ({kind} {i} = threadIdx.x; {i} < m; {i} += blockDim.x) {{", "}", 0, MOST_M),
            (f"for ({kind} {i} = {size.text}; {i} > 0; {i} /= 2) {{", "}", 1, size.high),
            (f"for ({kind} {i} = 1; {i} < n; {i} *= 2) {{", "}", 1, MOST_N),
            (f"for ({kind} {i} = table[x]; {i} < table[x + 1]; {i} += 3) {{", "}", 0, MOST_ENTRY),
            (f"for ({kind} {i} = {size.text}; {i}-- > 0;) {{", "}", 0, size.high),
            (f"{{ {kind} {i} = 0; do {{", f"}} while (++{i} < {size.text}); }}", 0, size.high),
        ]
        head, tail, low, high = rng.choice(forms)
        return self.block(head, tail, scope.with_index(typed(i, kind, low, high)), depth, True)

    def carried(self, scope: Scope, depth: int) -> Statement:
        """A loop with a second variable, which does not simply follow its counter."""
        i, v, w, j = (self.fresh(stem) for stem in "ivwj")
        start, test = self.rng.choice([Expression("k", "int", -MOST_K, MOST_K), constant(3),
                                       scope.indices[0]]), scope.condition(1)
        update = self.rng.choice([
            f"if (sum % 3) {v} += 2; else --{v};", f"if {test} {v}++;", f"if (sum % 3) {v} = {i};",
            f"{{ const int t = {v}; {v} = {w}; {w} = t; }}",
            f"if {test} {{ {v} += 2; continue; }} sum += 7; {v} += 2;",
            f"for (int {j} = 5; {j} < k; ++{j}) sum += in[{v}++];"])
        variable = Expression(v, "int", min(start.low - 8, -MOST_K), max(start.high + 32, MOST_N))
        return self.block(f"{{ int {v} = {start.text}, {w} = n; "
                          f"for (int {i} = 0; {i} < min(n, 8); ++{i}) {{",
                          f"{update} }} sum += in[{v}]; }}",
                          scope.with_index(variable), depth, True)

    def rounded(self, scope: Scope, depth: int, in_loop: bool) -> Statement:
        name, most = self.fresh("r"), scope.indices[0].high
        text, low, high = self.rng.choice([
            ("ceilf((float)n / m)", 0, MOST_N + 1), ("ceil(n / (double)gridDim.x)", 1, MOST_N),
            ("(x + 0.5f) * 3 / m - k", -MOST_K, most * 3 + 20), ("sqrtf(n * m)", 0, 40),
            ("floor(x * 0.3 * k)", -3 * most, 3 * most), ("blockIdx.x * n / gridDim.x", 0, MOST_N)])
        return self.block(f"{{ const int {name} = {text};", "}",
                          scope.with_index(Expression(name, "int", low, high)), depth, in_loop)

    def own_write(self) -> Statement:
        """No two threads have an element in common."""
        store = self.rng.choice(["= sum", "= sum", "+= sum"])
        if self.rng.random() < 0.15:
            return Statement("if (y == 0 && z == 0) for (int i = x; i < n * m; "
                             f"i += blockDim.x * gridDim.x) own[i - k] {store} + i;")
        if self.rank == 2 and self.rng.random() < 0.7:
            place = self.rng.choice(["y * n + x", "x * m + y", "y * 64 + x - k",
                                     "(y + 1) % m * n + (x + n - 1) % n"])
            return Statement(f"if (x < n && y < m) own[{place}] {store};")
        flat = self.rng.choice([
            "(z * (gridDim.y * blockDim.y) + y) * (gridDim.x * blockDim.x) + x",
            "((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * blockDim.x * "
            "blockDim.y * blockDim.z + (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + "
            "threadIdx.x"]) if self.rank > 1 else self.rng.choice(
                ["x", "x", "blockIdx.x * 40 + threadIdx.x", "threadIdx.x * gridDim.x + blockIdx.x"])
        guard, place = self.rng.choice([
            ("true", "i"), ("i < n * 9", "i + k"), ("sum % 3", "-i"), ("i % 4 != 1", "2 * i"),
            ("i < n * (int)m", "i % n * (int)m + i / n"), ("true", "i / 3 * 4 + i % 3"),
            ("true", "i ^ 5"), ("i - k < m * 20", "n * 20 - i")])
        return Statement(f"{{ const int i = {flat}; if ({guard}) own[{place}] {store}; }}")
