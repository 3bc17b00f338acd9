"""What each instruction should give, after the PTX manual, in Python's exact arithmetic."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import product

from ptx_numbers import (
    FORMATS,
    MODES,
    clamp,
    decode,
    encode,
    flushed,
    largest,
    limits,
    rounded,
    smallest_normal,
    to_whole,
    width,
    wrap,
)

INTEGERS = "u16", "u32", "u64", "s16", "s32", "s64"
HALVES = "f16", "bf16"


@dataclass
class Form:
    """`text` is a mnemonic, or code in which {0} is the result and {1} to {4} are the sources."""

    text: str
    kinds: str  # of the result, and of each source
    meaning: Callable  # gives None where any result will do
    error: Callable | None = None  # allowed, given the exact result
    target: str = "80"  # these two are what it needs, if that is later
    version: str = "8.1"


def form(text, kinds, meaning, *bound, **more):
    return Form(text, kinds, partial(meaning, *bound), **more)


def same(kind, count):
    return " ".join([kind] * (count + 1))


def field(value, start, bits, letter="u"):
    return wrap(value >> start, f"{letter}{bits}")


def quotient(a, b):
    return int(Fraction(a, b)) if b else None


def product_24(kind, shift, a, b, c=0):
    return wrap(field(a, 0, 24, kind[0]) * field(b, 0, 24, kind[0]) >> shift, kind) + c


def dot(first, second, terms, skipped, a, b, c):
    bits = 32 // terms
    return c + sum(
        field(a, i * bits, bits, first[0]) * field(b, skipped + 8 * i, 8, second[0])
        for i in range(terms)
    )


def integer_forms():
    binary = {"add": operator.add, "sub": operator.sub, "mul.lo": operator.mul, "div": quotient}
    binary |= {"min": min, "max": max, "rem": lambda a, b: a - b * quotient(a, b) if b else None}
    for kind in INTEGERS:
        bits = width(kind)
        yield from (form(f"{name}.{kind}", same(kind, 2), f) for name, f in binary.items())
        yield form(f"mul.hi.{kind}", same(kind, 2), lambda n, a, b: a * b >> n, bits)
        yield form(f"mad.hi.{kind}", same(kind, 3), lambda n, a, b, c: (a * b >> n) + c, bits)
        yield form(f"mad.lo.{kind}", same(kind, 3), lambda a, b, c: a * b + c)
        yield form(f"sad.{kind}", same(kind, 3), lambda a, b, c: abs(a - b) + c)
        for name, n in product(("div", "rem"), (7, 16, -3 if kind[0] == "s" else 1)):
            text = f"{name}.{kind} {{0}}, {{1}}, {n}"
            yield form(text, same(kind, 1), lambda f, n, a: f(a, n), binary[name], n)
        if bits < 64:
            wide = f"{kind[0]}{2 * bits}"
            yield form(f"mul.wide.{kind}", f"{wide} {kind} {kind}", operator.mul)
            yield form(
                f"mad.wide.{kind}", f"{wide} {kind} {kind} {wide}", lambda a, b, c: a * b + c
            )
        if kind[0] == "s":
            yield form(f"abs.{kind}", same(kind, 1), abs)
            yield form(f"neg.{kind}", same(kind, 1), operator.neg)
    yield form("add.sat.s32", same("s32", 2), lambda a, b: clamp(a + b, "s32"))
    yield form("sub.sat.s32", same("s32", 2), lambda a, b: clamp(a - b, "s32"))
    yield form("mad.hi.sat.s32", same("s32", 3), lambda a, b, c: clamp((a * b >> 32) + c, "s32"))
    yield form(
        "mad24.hi.sat.s32", same("s32", 3), lambda *v: clamp(product_24("s32", 16, *v), "s32")
    )
    for kind, (half, shift) in product(("u32", "s32"), {"lo": 0, "hi": 16}.items()):
        yield form(f"mul24.{half}.{kind}", same(kind, 2), product_24, kind, shift)
        yield form(f"mad24.{half}.{kind}", same(kind, 3), product_24, kind, shift)
        for second in "u32", "s32":
            yield form(f"dp2a.{half}.{kind}.{second}", same("b32", 3), dot, kind, second, 2, shift)
            if not shift:
                yield form(f"dp4a.{kind}.{second}", same("b32", 3), dot, kind, second, 4, 0)


def by_elements(text, *sources):
    name, *words = text.split(".")
    kind = next(word for word in words if word[-1].isdigit()).partition("x")[0]
    function = {"add": sum, "sub": lambda v: v[0] - v[1], "neg": lambda v: -v[0]}.get(name)
    function = function or {"min": min, "max": max}[name]
    result = 0
    for start in range(0, 32, width(kind)):
        part = function([field(v, start, width(kind), kind[0]) for v in sources])
        part = clamp(part, kind) if "sat" in words else max(part, 0) if "relu" in words else part
        result |= encode(part, kind) << start
    return result


def packed_integer_forms():
    texts = spell("add min max", "u16x2 s16x2") + spell("min max", "relu.s16x2 s16x2.relu relu.s32")
    for text in texts:
        kind = "s32" if "s32" in text else "s16x2"
        yield form(text, f"b32 {kind} {kind}", by_elements, text, target="90")


def carry_forms():
    """Numbers of three words, of which the highest is the result."""
    for kind in "u32", "u64":
        n = width(kind)
        for name, f in ("add", operator.add), ("sub", operator.sub):
            text = f"{name}.cc.{kind} {{0}}, {{3}}, {{4}}; {name}c.cc.{kind} {{0}}, {{1}}, {{2}};"
            text += f"{name}c.{kind} {{0}}, 5, 2"

            def chain(f, n, a, b, c, d):
                return f((5 << n | a) << n | c, (2 << n | b) << n | d) >> 2 * n

            yield form(text, same(kind, 4), chain, f, n)
        # The flag that a subtraction leaves is that of adding the complement.
        text = f"sub.cc.{kind} {{0}}, {{1}}, {{2}}; addc.{kind} {{0}}, 0, 0"
        yield form(text, same(kind, 2), operator.ge)
        text = f"mad.lo.cc.{kind} {{0}}, {{1}}, {{2}}, {{3}};"
        text += f"madc.hi.cc.{kind} {{0}}, {{1}}, {{2}}, {{4}}"
        yield form(text, same(kind, 4), lambda n, a, b, c, d: a * b + (d << n | c) >> n, n)
        text += f"; addc.{kind} {{0}}, 0, 0"
        yield form(text, same(kind, 4), lambda n, a, b, c, d: a * b + (d << n | c) >> 2 * n, n)


def extract(kind, a, start, length):
    start, length, top = start & 255, length & 255, width(kind) - 1
    fill = a >> min(start + length - 1, top) & 1 if kind[0] == "s" and length else 0
    bits = (a >> start + i & 1 if i < length and start + i <= top else fill for i in range(top + 1))
    return sum(bit << i for i, bit in enumerate(bits))


def insert(a, b, start, length):
    mask = (1 << (length & 255)) - 1 << (start & 255)
    return b & ~mask | a << (start & 255) & mask


def highest_bit(top, from_top, a):
    place = (~a if a < 0 else a).bit_length() - 1
    return top - place if from_top and place >= 0 else place


def nth_bit(mask, base, offset):
    if base > 31:
        return None
    places = range(base, 32) if offset > 0 else range(base, -1, -1) if offset else [base]
    found = [place for place in places if mask >> place & 1]
    return found[max(abs(offset), 1) - 1] if len(found) >= max(abs(offset), 1) else -1


PERMUTATIONS = {
    ".f4e": lambda s, i: s + i,
    ".b4e": lambda s, i: (s - i) % 8,
    ".rc8": lambda s, i: s,
    ".ecl": max,
    ".ecr": min,
    ".rc16": lambda s, i: s % 2 * 2 + i % 2,
}


def permute(mode, a, b, c):
    picks = [PERMUTATIONS[mode](c % 4, i) if mode else field(c, 4 * i, 4) for i in range(4)]
    chosen = [field(b << 32 | a, 8 * (pick % 8), 8, "s") >> 7 * (pick // 8) for pick in picks]
    return sum(byte % 256 << 8 * i for i, byte in enumerate(chosen))


def look_up(table, *sources):
    rows = (sum((v >> i & 1) << 2 - j for j, v in enumerate(sources)) for i in range(32))
    return sum((table >> row & 1) << i for i, row in enumerate(rows))


def amount_forms():
    for mode, limit in ("clamp", lambda n: min(n, 32)), ("wrap", lambda n: n % 32):
        three, two = same("b32", 3), same("b32", 2)
        yield form(
            f"shf.l.{mode}.b32", three, lambda f, a, b, n: (b << 32 | a) << f(n) >> 32, limit
        )
        yield form(f"shf.r.{mode}.b32", three, lambda f, a, b, n: (b << 32 | a) >> f(n), limit)
        yield form(f"bmsk.{mode}.b32", two, lambda f, a, b: (1 << f(b)) - 1 << f(a), limit)
        for k in "u32", "s32":
            yield form(
                f"szext.{mode}.{k}", two, lambda k, f, a, b: extract(k, a, 0, f(b)), k, limit
            )


def bit_forms():
    for kind in "b16", "b32", "b64", "pred":
        for name, f in ("and", operator.and_), ("or", operator.or_), ("xor", operator.xor):
            yield form(f"{name}.{kind}", same(kind, 2), f)
        yield form(f"not.{kind}", same(kind, 1), operator.invert)
    for kind in "b16", "b32", "b64":
        yield form(f"cnot.{kind}", same(kind, 1), operator.not_)
        yield form(f"shl.{kind}", f"{kind} {kind} u32", lambda a, n: a << min(n, 64))
    yield from (form(f"shr.{k}", f"{k} {k} u32", lambda a, n: a >> min(n, 64)) for k in INTEGERS)
    for n in 32, 64:
        yield form(f"popc.b{n}", f"u32 b{n}", int.bit_count)
        yield form(f"clz.b{n}", f"u32 b{n}", lambda n, a: n - a.bit_length(), n)
        yield form(f"brev.b{n}", same(f"b{n}", 1), lambda n, a: int(f"{a:0{n}b}"[::-1], 2), n)
        yield form(f"bfi.b{n}", f"b{n} b{n} b{n} u32 u32", insert)
        for kind in f"u{n}", f"s{n}":
            yield form(f"bfe.{kind}", f"{kind} {kind} u32 u32", extract, kind)
            yield form(f"bfind.{kind}", f"u32 {kind}", highest_bit, n - 1, False)
            yield form(f"bfind.shiftamt.{kind}", f"u32 {kind}", highest_bit, n - 1, True)
    yield form("fns.b32", "b32 b32 u32 s32", nth_bit)
    yield from (form(f"prmt.b32{m}", same("b32", 3), permute, m) for m in ("", *PERMUTATIONS))
    for table in 0x96, 0xCA, 0x1B:
        yield form(f"lop3.b32 {{0}}, {{1}}, {{2}}, {{3}}, {table}", same("b32", 3), look_up, table)
    yield form("mov.b64 {0}, {{{1}, {2}}}", "b64 b32 b32", lambda a, b: b << 32 | a)
    yield form("mov.b64 {{_, _, {0}, _}}, {1}", "b16 b64", lambda a: a >> 32)
    yield form("mov.b32 {0}, {1} + 3", "b32 b32", lambda a: a + 3)
    yield from amount_forms()
    yield from carry_forms()


def exact_sum(mode, a, b, c):
    """a * b + c, as a Fraction unless it is zero, infinite or NaN."""
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    signs = math.copysign(1, a) * math.copysign(1, b), math.copysign(1, c)
    zero = math.copysign(0, min(signs) if mode == "rm" else max(signs))
    return Fraction(a) * Fraction(b) + Fraction(c) or zero


def exact_product(_, a, b):
    return Fraction(a) * Fraction(b) if all(math.isfinite(v) and v for v in (a, b)) else a * b


def exact_quotient(_, a, b):
    if b == 0:
        return a * math.copysign(math.inf, b)
    return Fraction(a) / Fraction(b) if a and math.isfinite(a) and math.isfinite(b) else a / b


def exact_root(_, a):
    """To 1,200 bits, and between two such numbers if it is neither."""
    if not 0 < a < math.inf:
        return math.nan if a < 0 else a
    square = int(Fraction(a) * 4**1200)
    root = math.isqrt(square)
    return Fraction(2 * root + (root * root != square), 2**1201)


def extreme(choose, keeps_nan, _, a, b):
    numbers = [v for v in (a, b) if not math.isnan(v)]
    if len(numbers) < (2 if keeps_nan else 1):
        return math.nan
    return choose(numbers, key=lambda v: (v, math.copysign(1, v)))


ARITHMETIC = {
    "add": (2, lambda mode, a, b: exact_sum(mode, a, 1.0, b)),
    "sub": (2, lambda mode, a, b: exact_sum(mode, a, 1.0, -b)),
    "mul": (2, exact_product),
    "fma": (3, exact_sum),
    "mad": (3, exact_sum),
    "div": (2, exact_quotient),
    "rcp": (1, lambda mode, a: exact_quotient(mode, 1.0, a)),
    "sqrt": (1, exact_root),
    "abs": (1, lambda _, a: abs(a)),
    "neg": (1, lambda _, a: -a),
    "min": (2, partial(extreme, min, False)),
    "max": (2, partial(extreme, max, False)),
    "min.NaN": (2, partial(extreme, min, True)),
    "max.NaN": (2, partial(extreme, max, True)),
    "copysign": (2, lambda _, a, b: math.copysign(b, a)),
}


def mode_in(words):
    return next((word[:2] for word in words if word[:2] in MODES), "rn")


def finish(words, kind, exact):
    value = rounded(exact, kind, mode_in(words))
    if "satfinite" in words and math.isinf(value):
        value = math.copysign(largest(kind), value)
    if "sat" in words:
        value = min(value, 1.0) if value > 0 else 0.0
    if "relu" in words and value <= 0:
        value = 0.0
    if "ftz" in words and abs(exact) < abs(value) == smallest_normal(kind):
        return None  # the manual does not say whether flushing comes before rounding
    return flushed(value, kind) if "ftz" in words else value


def calculate(words, kind, exact, *sources):
    sources = [flushed(v, kind) if "ftz" in words else v for v in sources]
    return finish(words, kind, exact(mode_in(words), *sources))


def in_pairs(kind, meaning, *sources):
    low, high = (meaning(*(decode(field(v, i, 16), kind) for v in sources)) for i in (0, 16))
    return None if None in (low, high) else encode(high, kind) << 16 | encode(low, kind)


def arithmetic(text):
    *words, kind = text.split(".")
    count, exact = ARITHMETIC[words[0] + (".NaN" if "NaN" in words else "")]
    if kind.endswith("x2"):
        meaning = partial(calculate, words, kind[:-2], exact)
        return form(text, " ".join(["b32", *[kind] * count]), in_pairs, kind[:-2], meaning)
    return form(text, same(kind, count), calculate, words, kind, exact)


def spell(*choices):
    """Every mnemonic with one word of each choice. A dash stands for none."""
    spellings = product(*(choice.split() for choice in choices))
    return [".".join(word for word in words if word != "-") for words in spellings]


def float_forms():
    texts = spell("add sub mul fma div rcp sqrt", "rn rz rm rp", "f32 f64")
    texts += spell("add mul fma.rn mad.rn div.rn rcp.rn sqrt.rn abs neg min max", "ftz", "f32")
    texts += spell("add mul.rz fma.rm", "sat", "f32") + spell("min max", "NaN", "f32")
    return map(arithmetic, texts + spell("abs neg min max copysign", "f32 f64"))


def flushing_forms():
    """With nothing else in a kernel, the processor does the flushing."""
    texts = spell("add sub mul fma div rcp sqrt", "rn rm", "ftz", "f32")
    yield from map(arithmetic, texts + spell("abs neg min max", "ftz", "f32"))
    yield from map(conversion, spell("cvt", "rmi rpi", "ftz", "s32 f32", "f32"))
    yield conversion("cvt.ftz.f32.f32")
    yield from map(comparison, spell("setp", "eq lt", "ftz", "f32"))


def half_forms():
    texts = spell("add sub mul fma.rn", "- ftz sat", "f16 f16x2")
    texts += spell("fma.rn fma.rn.relu abs neg min max min.NaN", "f16 f16x2 bf16 bf16x2")
    yield from map(arithmetic, texts)
    # The product is a tie, which only the tiny addend breaks.
    for kind, a, b in ("f16", 3.0, 683.0), ("bf16", 3.0, 87.0):
        text = f"mov.b16 {{0}}, {encode(a, kind)}; mov.b16 %spare, {encode(b, kind)};"
        text += f"fma.rn.{kind} {{0}}, {{0}}, %spare, {{1}}"
        yield form(text, same(kind, 1), calculate, [], kind, exact_sum, a, b)


def convert(words, to, source, a):
    if source == "f32" and "ftz" in words:
        a = flushed(a, source)
    if to in FORMATS:
        if any(word.endswith("i") for word in words) and math.isfinite(a):
            a = math.copysign(to_whole(a, mode_in(words)), a)
        return finish([w for w in words if w != "ftz" or to == "f32"], to, a)
    if source not in FORMATS:
        return clamp(a, to) if "sat" in words else a
    if math.isnan(a):
        return 1 << width(to) - 1 if source == "f64" or width(to) == 64 else 0
    return clamp(to_whole(a, mode_in(words)) if math.isfinite(a) else a, to)


def conversion(text):
    *words, to, source = text.split(".")
    return form(text, f"{to} {source}", convert, words, to, source)


def to_tf32(words, a):
    if "relu" in words and a <= 0:
        return 0.0
    if "satfinite" in words and abs(a) > (most := (2 - 2**-10) * 2.0**127):
        return math.copysign(most, a)
    if not math.isfinite(a) or a == 0:
        return a
    step = Fraction(2) ** (math.frexp(max(abs(a), smallest_normal("f32")))[1] - 11)
    steps = abs(Fraction(a)) / step
    steps = (
        math.floor(steps + Fraction(1, 2)) if "rna" in words else to_whole(steps, mode_in(words))
    )
    return math.copysign(rounded(steps * step, "f32"), a)


def convert_pair(words, kind, a, b):
    return encode(finish(words, kind, a), kind) << 16 | encode(finish(words, kind, b), kind)


def pack(kind, a, b, c=0):
    n = width(kind)
    return (c << n | encode(clamp(a, kind), kind)) << n | encode(clamp(b, kind), kind)


def integer_conversion_forms():
    kinds = "u8", "s8", *INTEGERS
    for to, source in product(kinds, kinds):
        yield conversion(f"cvt.{to}.{source}")
        if any(clamp(v, to) != v for v in limits(source)):
            yield conversion(f"cvt.sat.{to}.{source}")
    yield from map(conversion, spell("cvt", "rni rzi rmi rpi", " ".join(kinds), "f16 f32 f64"))
    yield from (form(f"cvt.pack.sat.{k}.s32", same("s32", 2), pack, k) for k in ("u16", "s16"))
    for kind in "u8", "s8", "u4", "s4", "u2", "s2":
        yield form(f"cvt.pack.sat.{kind}.s32.b32", same("s32", 3), pack, kind)


def real_conversion_forms():
    texts = spell("cvt", "rn rz rm rp", "f16 f32 f64", "u8 s16 u32 s32 u64 s64")
    texts += spell("cvt", "rn rz rm rp", "f16.f32 f16.f64 f32.f64 ftz.f32.f64 sat.f16.f32")
    texts += spell("cvt", "rni rzi rmi rpi", "f16.f16 f32.f32 f64.f64 ftz.f32.f32 ftz.s32.f32")
    texts += spell("cvt", "f32.f16 f64.f16 f64.f32 ftz.f64.f32 f32.bf16 sat.f32.f32 sat.f64.f64")
    texts += spell("cvt", "rn rz", "- relu satfinite", "f16 bf16", "f32")
    yield from map(conversion, texts)
    yield form("cvt.rna.tf32.f32", "f32 f32", to_tf32, ["rna"])
    for words, kind in product((["rn"], ["rz"], ["rn", "relu"]), HALVES):
        yield form(f"cvt.{'.'.join(words)}.{kind}x2.f32", "b32 f32 f32", convert_pair, words, kind)


ORDERS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
TESTS = ORDERS | {"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge}


def compare(words, kind, a, b):
    test = words[1]
    if "ftz" in words:
        a, b = flushed(a, kind), flushed(b, kind)
    if kind in FORMATS and (math.isnan(a) or math.isnan(b)):
        return test == "nan" or test[2:] == "u"
    return test == "num" if test in ("num", "nan") else TESTS[test[:2]](a, b)


def comparison(text):
    *words, kind = text.split(".")
    return form(text, f"pred {kind} {kind}", compare, words, kind)


CLASSES = {
    "finite": lambda _, a: math.isfinite(a),
    "infinite": lambda _, a: math.isinf(a),
    "number": lambda _, a: not math.isnan(a),
    "notanumber": lambda _, a: math.isnan(a),
    "normal": lambda tiny, a: a == 0 or tiny <= abs(a) < math.inf,
    "subnormal": lambda tiny, a: 0 < abs(a) < tiny,
}


def comparison_forms():
    orders = " ".join(ORDERS)
    texts = spell("setp", orders, "s16 u16 s32 u32 s64 u64") + spell("setp", "lo ls hi hs", "u32")
    texts += spell("setp", orders + " equ neu ltu leu gtu geu num nan", "f16 f32 f64")
    yield from map(comparison, texts + spell("setp", "eq gt", "ftz", "f16 f32"))
    for name, f in ("and", operator.and_), ("or", operator.or_), ("xor", operator.xor):
        kinds, text = "pred s32 s32 pred", f"setp.lt.{name}.s32 "
        yield form(text + "{0}, {1}, {2}, !{3}", kinds, lambda f, a, b, c: f(a < b, not c), f)
        yield form(text + "%flag|{0}, {1}, {2}, {3}", kinds, lambda f, a, b, c: f(a >= b, c), f)
    yield form("set.lt.u32.f32", "u32 f32 f32", lambda a, b: -(a < b))
    yield form("set.ge.f32.s64", "f32 s64 s64", lambda a, b: float(a >= b))
    yield form("set.le.f16.f16", same("f16", 2), lambda a, b: float(a <= b))
    yield form("set.gt.f16x2.f16x2", "b32 f16x2 f16x2", in_pairs, "f16", lambda a, b: float(a > b))
    text = "setp.lt.f16x2 %flag|{0}, {1}, {2}"
    yield form(
        text, "pred f16x2 f16x2", lambda a, b: decode(a >> 16, "f16") < decode(b >> 16, "f16")
    )
    for kind in "b16", "f32", "s64":
        yield form(f"selp.{kind}", f"{same(kind, 2)} pred", lambda a, b, c: a if c else b)
        for by in "s32", "f32":
            yield form(
                f"slct.{kind}.{by}", f"{same(kind, 2)} {by}", lambda a, b, c: a if c >= 0 else b
            )
    for (name, f), kind in product(CLASSES.items(), ("f32", "f64")):
        yield form(f"testp.{name}.{kind}", f"pred {kind}", f, smallest_normal(kind))


def logarithm(a):
    return math.log2(a) if a > 0 else -math.inf if a == 0 else math.nan


def inverse_root(a):
    return a**-0.5 if a > 0 else math.copysign(math.inf, a) if a == 0 else math.nan


def wave(function, a):
    return function(a) if abs(a) <= 100 * math.pi else None if math.isfinite(a) else math.nan


def approximate(words, kind, function, a):
    exact = function(flushed(a, kind) if "ftz" in words else a)
    return None if exact is None else finish(words, kind, exact)


def approximate_forms():
    """The errors are those that the manual allows."""
    rows = {
        "ex2": (lambda a: math.inf if a > 200 else 2.0**a, lambda v: abs(v) * 2**-22 + 2**-149),
        "lg2": (logarithm, lambda v: max(abs(v), 1) * 2**-22),
        "sin": (partial(wave, math.sin), lambda _: 2**-20.5),
        "cos": (partial(wave, math.cos), lambda _: 2**-20.5),
        "rsqrt": (inverse_root, lambda v: abs(v) * 2**-22.9),
        "tanh": (math.tanh, lambda v: abs(v) * 2**-11),
    }
    texts = spell("ex2 lg2 sin cos rsqrt", "approx", "- ftz", "f32")
    for text in [*texts, "tanh.approx.f32", "rsqrt.approx.f64", "tanh.approx.f16"]:
        *words, kind = text.split(".")
        function, error = rows[words[0]]
        yield form(text, same(kind, 1), approximate, words, kind, function, error=error)
    yield from map(arithmetic, ["rcp.approx.f32", "sqrt.approx.ftz.f32", "div.full.f32"])


VIDEO = {"add": operator.add, "sub": operator.sub, "absdiff": lambda a, b: abs(a - b)}
VIDEO |= {"min": min, "max": max, "avrg": lambda a, b: a + b + (a + b >= 0) >> 1}


def packed_video(function, count, letter, option, a, b, c):
    bits = 32 // count
    kind = f"{letter}{bits}"
    parts = [function(*(field(v, i * bits, bits, letter) for v in (a, b))) for i in range(count)]
    if option == ".add":
        return c + sum(parts)
    return sum(
        encode(clamp(p, kind) if option else p, kind) << i * bits for i, p in enumerate(parts)
    )


def video_forms():
    for (name, f), count, letter in product(VIDEO.items(), (2, 4), "us"):
        for option in ".sat", ".add":
            text = f"v{name}{count}{f'.{letter}32' * 3}{option}"
            yield form(text, same("b32", 3), packed_video, f, count, letter, option)
    yield form("vset4.s32.s32.lt", same("b32", 3), packed_video, operator.lt, 4, "s", "")
    yield form("vsub2.u32.u32.u32", same("b32", 3), packed_video, operator.sub, 2, "u", "")
    text = "vadd4.u32.u32.u32 {0}.b0, {1}.b3217, {2}.b7652, {3}"
    yield form(text, same("u32", 3), lambda a, b, c: c & ~255 | (b >> 24) + (a >> 16) & 255)
    yield form("vadd.s32.u32.s32.sat", "s32 u32 s32", lambda a, b: clamp(a + b, "s32"))
    yield form("vabsdiff.s32.s32.s32.max", same("s32", 3), lambda a, b, c: max(abs(a - b), c))
    yield form("vshr.u32.u32.u32.wrap.add", same("u32", 3), lambda a, b, c: (a >> b % 32) + c)
    yield form("vshl.u32.u32.u32.clamp", same("u32", 2), lambda a, b: a << min(b, 32))
    text = "vmin.u32.u32.u32 {0}.h1, {1}.b1, {2}.h0, {3}"
    yield form(text, same("u32", 3), lambda a, b, c: min(a >> 8 & 255, b % 65536) << 16 | c % 65536)


ATOMICS = {
    "add.u32 add.s32 add.u64": operator.add,
    "and.b32 and.b64": operator.and_,
    "or.b32 or.b64": operator.or_,
    "xor.b32 xor.b64": operator.xor,
    "min.u32 min.s32 min.u64 min.s64": min,
    "max.u32 max.s32 max.u64 max.s64": max,
    "exch.b32 exch.b64": lambda _, b: b,
    "inc.u32": lambda a, b: 0 if a >= b else a + 1,
    "dec.u32": lambda a, b: b if a == 0 or a > b else a - 1,
    "cas.b16 cas.b32 cas.b64": lambda a, b, c: c if a == b else a,
    "add.f32 add.f64 add.noftz.f16 add.noftz.f16x2": None,
}


def atomic_forms():
    """The first source is in memory, and the result is what the second leaves there."""
    for (texts, meaning), space in product(ATOMICS.items(), ("global", "shared")):
        for text in texts.split():
            kind, count = text.split(".")[-1], 3 if "cas" in text else 2
            flushes = "ftz." if (kind, space) == ("f32", "global") else ""
            model = (
                Form("", same(kind, count), meaning)
                if meaning
                else arithmetic(f"add.{flushes}{kind}")
            )
            place, bits = f"[%{space}]", 32 if kind == "f16x2" else width(kind)
            code = f"st.{space}.b{bits} {place}, {{1}}; atom.{space}.{text} {{0}}, {place}, {{2}}"
            code += f"{', {3}' * (count - 2)}; ld.{space}.b{bits} {{0}}, {place}"
            yield Form(code, model.kinds, model.meaning)


GROUPS = [
    integer_forms,
    packed_integer_forms,
    bit_forms,
    float_forms,
    flushing_forms,
    half_forms,
    integer_conversion_forms,
    real_conversion_forms,
    comparison_forms,
    approximate_forms,
    video_forms,
    atomic_forms,
]
