"""Statements that use more of the language than index arithmetic. device_side.h has their names.

Each is written for a kernel's outermost block, where `id` numbers the threads of the grid. They use
`@` for the kernel's number, `$` for a random index into a table, and mix what they find into `sum`.
"""
import random
from typing import Callable

from statements import Statement

HELPER = ("__device__ unsigned helper_@() "
          "{ return blockIdx.x + 5 * blockIdx.y + 11 * blockIdx.z + 64 * gridDim.x; }")

# An expression that reaches the helper, and what it needs besides.
WAYS_TO_HELPER = [
    ("Policy_@::id()", "struct Policy_@ { static constexpr auto id = helper_@; };"),
    ("(*Pointer_@::id)()", "struct Pointer_@ { static constexpr auto* id = &helper_@; };"),
    ("call_@<helper_@>()",
     "template <unsigned (*F)()> __device__ unsigned call_@() { return F(); }"),
    ("pass_@(helper_@)", "__device__ unsigned pass_@(unsigned (*f)()) { return f(); }"),
    ("outer_@()", "__device__ unsigned outer_@() { return helper_@() + blockIdx.x; }"),
    ("generic_@(3u)", "template <class T> __device__ T generic_@(T a) { return a * helper_@(); }"),
    ("with_default_@()", "__device__ unsigned with_default_@(unsigned a = helper_@()) "
                         "{ return a; }"),
    ("Member_@{}.value", "struct Member_@ { unsigned value = helper_@(); };"),
    ("Made_@().value", "struct Made_@ { unsigned value; "
                       "__device__ Made_@() : value(helper_@()) {} };"),
    ("unsigned(Cast_@())", "struct Cast_@ { __device__ operator unsigned() const "
                           "{ return helper_@(); } };"),
    ("+Sign_@()", "struct Sign_@ {}; __device__ unsigned operator+(Sign_@) { return helper_@(); }"),
    ("twice_@(1)", "__device__ unsigned twice_@(int) { return helper_@(); } "
                   "__device__ unsigned twice_@(float) { return 0; }"),
    ("down_@(k & 3)", "__device__ unsigned down_@(int depth) "
                      "{ return depth ? 3 * down_@(depth - 1) : helper_@(); }"),
    ("MACRO_@", "#define MACRO_@ helper_@()"),
    ("[] { return helper_@(); }()", ""),
    ("(helper_@)()", ""),
    ("::blockIdx.x", ""),
]

CLEANUP = ("{ { __attribute__((cleanup(finish_@))) unsigned* last = &sum; "
           "if (n < 0) finish_@(&last); } }",
           "__device__ void finish_@(unsigned** to) { **to += blockIdx.x * 3 + gridDim.x; }")

# A helper with storage of its own must have the same one, whoever calls it.
STORAGE = ("keep_@(1, sum); sum += [] { return keep_@(0, 0); }();",
           "__device__ unsigned keep_@(int sets, unsigned value) { __shared__ unsigned kept[64]; "
           "unsigned& mine = kept[(threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + "
           "threadIdx.x]; if (sets) mine = value + blockIdx.x; return mine; }")

NAMES = [
    ("sum += sizeof(__func__) + __func__[k & 3];", ""),
    ("sum += [] { return sizeof(__func__); }();", ""),
    ("sum += __LINE__ + __builtin_LINE();", ""),
    ("sum += __COUNTER__ - counted_@;", "constexpr int counted_@ = __COUNTER__;"),
    ("sum += named_@();", "__device__ unsigned named_@() { return caller() + blockIdx.x; }"),
    ("sum += signed_@<short>();", "template <class T> __device__ unsigned signed_@() "
                                  "{ return telling_letters(__PRETTY_FUNCTION__) + blockIdx.x; }"),
]
# Compilers agree on these only in kernels of one form.
NAMES_BY_FORM = {"plain": "sum += caller();",
                 "template": "sum += telling_letters(__PRETTY_FUNCTION__);"}

BIASED = [
    "sum += e.far_in[(long long)*e.to_in + $];",
    "sum += e.far_in[e.bias + $];",
    "sum += e.far_in[e.bias + (int)e.where[$]];",
    "{ const int j = $; e.far_out[(long long)*e.to_out + j] = j * 977u + k + in[j]; }",
    "sum += e.row_end[-1 - (int)e.where[$]];",
    "sum += e.row_end[-1 - $];",
]

LINKS = [
    "sum += e.in_link->data[e.in_offset + $];",
    "{ const int j = $; e.out_link->data[e.out_offset + j] = j * 977u + k + in[j]; }",
    "sum += e.in_link->rows[$ % 4][$ % 512];",
    "sum += e.in_link->rows[blockIdx.x & 3][$ % 512];",
    "for (const Link* at = e.in_link; at; at = at->next) sum += at->rows[k & 3][$ % 512];",
]

# Whichever thread draws a ticket, it writes the same.
TALK = [
    "{ const unsigned t = atomicAdd(e.tickets, 1) % table_size; e.tickets[1 + t] = t + @; }",
    "if ($ % 3 == 0) { __threadfence(); "
    "if (atomicAdd(e.tickets, 1) % 5 == 0) atomicAdd(e.tickets + 1, 1); }",
]

VARIABLES = [
    "sum += odd_0[$ % 3] + odd_2[$ % 7];",
    "sum += row_0[$] * scale;",
    "sum += row_2[(int)e.where[$]];",
    "sum += weights<unsigned>[$ % 5];",
    "{ static const unsigned short primes[] = {2, 3, 5, 7, 11}; sum += primes[$ % 5]; }",
]

# These need no slot.
ADDRESSES = [
    "sum += e.view.pointer[$] + (e.view.words[$ & 1] == e.view_words[0]);",
    "sum += e.view.pointer[$] + (e.view.words[0] ^ e.view_words[0]) + "
    "(e.view.words[1] ^ e.view_words[1]);",
    "sum += ((const unsigned*)e.view.number)[$];",
    "sum += e.source[$] + ((unsigned long long)e.source == e.view.number);",
    "sum += *(const unsigned*)((unsigned long long)e.source + 4 * $);",
    "sum += functions[$ & 1](sum);",
    "sum += (sum % 3 ? scaled : placed)($);",
    "sum += word($)[k & 3];",
    "{ Shape a; Square b; a.side = b.side = $; sum += (sum & 1 ? a : b).area(); }",
]

# How a thread fills its slot of one kind, and the ways in which any slot can be used later.
SLOTS = {
    "e.slots->pointer[id] = e.source + $;": [
        "sum += *e.slots->pointer[$];", "sum += e.slots->pointer[$] - e.source;"],
    "e.slots->variable[id] = row_1 + $;": [
        "sum += *e.slots->variable[$];", "sum += e.slots->variable[$] - row_1;"],
    "e.slots->number[id] = (unsigned long long)(e.source + $);": [
        "sum += *(const unsigned*)e.slots->number[$];"],
    "e.slots->text[id] = word($);": [
        "sum += e.slots->text[$][k & 3];", "sum += e.slots->text[$] == word(k & 1);"],
    "e.slots->function[id] = $ % 3 ? scaled : placed;": [
        "sum += e.slots->function[$](sum);", "sum += e.slots->function[$] == scaled;"],
    "(new (e.slots->object[id]) Square)->side = $;": [
        "sum += ((const Shape*)e.slots->object[$])->area();"],
}


class FeatureWriter:
    """A kernel either fills slots and the static variable, or uses them."""

    def __init__(self, rng: random.Random, number: int, form: str, index: Callable[[], str]):
        self.rng, self.number, self.form, self.index = rng, number, form, index
        self.fills = rng.random() < 0.5

    def statement(self, text: str, *needs: str) -> Statement:
        while "$" in text:
            text = text.replace("$", self.index(), 1)
        return Statement(text.replace("@", str(self.number)),
                         needs=[need.replace("@", str(self.number)) for need in needs if need])

    def helpers(self) -> list[Statement]:
        ways = self.rng.sample(WAYS_TO_HELPER, self.rng.choice([0, 1, 1, 1, 2]))
        if self.rng.random() < 0.8:
            ways.append(("helper_@()", ""))
        found = [self.statement(f"sum = sum * 31 + {way};", HELPER, need) for way, need in ways]
        return found + [self.statement(*extra) for extra in (CLEANUP, STORAGE)
                        if self.rng.random() < 0.1]

    def names(self) -> list[Statement]:
        own = [(NAMES_BY_FORM[self.form], "")] * 3 if self.form in NAMES_BY_FORM else []
        return [self.statement(*self.rng.choice(NAMES + own))]

    def biased(self) -> list[Statement]:
        return [self.statement(self.rng.choice(BIASED))]

    def links(self) -> list[Statement]:
        return [self.statement(self.rng.choice(LINKS))]

    def talk(self) -> list[Statement]:
        return [self.statement(self.rng.choice(TALK))]

    def variables(self) -> list[Statement]:
        static = ("if (id < table_size) remembered()[id] = sum + $;" if self.fills
                  else "sum += remembered()[$];")
        return [self.statement(self.rng.choice([*VARIABLES, static, static]))]

    def addresses(self) -> list[Statement]:
        if self.rng.random() < 0.35:
            return [self.statement(self.rng.choice(ADDRESSES))]
        if self.fills:
            return [self.statement("if (id < table_size) " + self.rng.choice(list(SLOTS)))]
        return [self.statement(self.rng.choice(uses))
                for uses in self.rng.sample(list(SLOTS.values()), 3)]


# How often each is drawn for a kernel.
KERNEL_FEATURES = {"helpers": 0.15, "names": 0.06, "biased": 0.08, "variables": 0.1,
                   "addresses": 0.12, "links": 0.08, "talk": 0.05}
FEATURES = [*KERNEL_FEATURES, "forms", "host_memory", "held_streams"]
