"""As ptx_forms.py, for what came after sm_80."""

import math
import random
from dataclasses import replace
from functools import cache, partial
from itertools import product

from ptx_forms import (
    HALVES,
    arithmetic,
    by_elements,
    calculate,
    comparison,
    conversion,
    extreme,
    field,
    finish,
    form,
    look_up,
    same,
    spell,
    to_tf32,
)
from ptx_numbers import decode, edges, encode, rounded

# Bits of exponent and of fraction, and the largest number, as the OCP's formats have them.
SMALL = {
    "e4m3": (4, 3, 448),
    "e5m2": (5, 2, 57344),
    "e2m3": (2, 3, 7.5),
    "e3m2": (3, 2, 28),
    "e2m1": (2, 1, 6),
}


@cache
def sizes(kind):
    """The finite numbers that are not negative, by their codes."""
    exponent_bits, fraction_bits, most = SMALL[kind]
    step = 2.0 ** (2 - (1 << exponent_bits - 1) - fraction_bits)
    steps = [*range(1 << fraction_bits)]
    for exponent in range(1 << exponent_bits):
        steps += [n << exponent for n in range(1 << fraction_bits, 2 << fraction_bits)]
    return [n * step for n in steps if n * step <= most]


def sign_bit(kind):
    return 1 << sum(SMALL[kind][:2])


def from_small(kind, code):
    if kind == "ue8m0":
        return 2.0 ** (code - 127) if code < 255 else math.nan
    numbers = [*sizes(kind), *[math.inf] * (kind == "e5m2"), *[math.nan] * 3]
    return numbers[code % sign_bit(kind)] * (-1.0 if code & sign_bit(kind) else 1.0)


def to_scale(words, value):
    if math.isnan(value):
        return 255
    below = [code for code in range(256) if 2.0 ** (code - 127) <= abs(value)]
    code = max(below, default=0)
    code += "rp" in words and from_small("ue8m0", code) < abs(value)
    return min(code, 254 if "satfinite" in words else 255)


def to_small(words, kind, value):
    if kind == "ue8m0":
        return to_scale(words, value)
    if math.isnan(value):
        return sign_bit(kind) - 1
    if "relu" in words and value <= 0:
        return 0
    size = min(abs(value), sizes(kind)[-1])
    codes = [c for c, number in enumerate(sizes(kind)) if "rn" in words or number <= size]
    code = min(codes, key=lambda c: (abs(sizes(kind)[c] - size), c % 2))
    return code | sign_bit(kind) * (math.copysign(1, value) < 0)


def around_ties(small, kind, place, count):
    """Each number of a small format, and both sides of each tie, with either sign."""
    numbers = sizes(small)
    ties = [(a + b) / 2 for a, b in zip(numbers, [*numbers[1:], numbers[-1] * 1.1], strict=True)]
    bits = [encode(rounded(v, kind), kind) + step for v in ties for step in (-1, 0, 1)]
    bits += [encode(rounded(v, kind), kind) for v in numbers]
    source = random.Random(place)
    bits = [b | source.getrandbits(1) << (31 if kind == "f32" else 15) for b in bits] + edges(kind)
    assert len(bits) <= count
    bits = (bits * count)[:count]
    if kind == "f32":
        return bits[:: (-1) ** place]
    return [high << 16 | low for high, low in zip(bits[::-1], bits, strict=True)]


def all_codes(place, count):
    return [(i * 167 + place) % 256 << 8 | i % 256 for i in range(count)]


def pairs_of_floats(place, count):
    values, source = edges("f32"), random.Random(place)
    return [source.choice(values) << 32 | source.choice(values) for _ in range(count)]


def powers(place, count):
    """Powers of two and their neighbours, most of them at the ends of a float's range."""
    exponents = [*range(20), *range(120, 135), *range(235, 256)]
    bits = [(e << 23) + f for e in exponents for f in (0, 1, 1 << 22, (1 << 22) + 1, (1 << 23) - 1)]
    return [bits[i % len(bits)] | (i + place) % 2 << 31 for i in range(count)]


# Sources with values of their own: the type that a meaning gets, and what makes their bits.
COLUMNS = {
    "codes": ("b16", all_codes),
    "f32x2": ("b64", pairs_of_floats),
    "powers": ("f32", powers),
    "ties": (
        "f32",
        lambda _, count: [0x3F800000 + (i // 3 << 12) + i % 3 - 1 for i in range(count)],
    ),
} | {
    f"{small}-{kind}": ("f32" if kind == "f32" else "b32", partial(around_ties, small, kind))
    for small, kind in product(SMALL, ("f32", *HALVES))
}


def slot_bits(small):
    return 4 if small == "e2m1" else 8


def narrow_pair(words, small, source, a, b=None):
    if source != "f32":
        a, b = (decode(field(a, start, 16), source) for start in (16, 0))
    return to_small(words, small, a) << slot_bits(small) | to_small(words, small, b)


def widen_pair(words, kind, small, codes, scales=0x7F7F):
    values = [
        from_small(small, field(codes, i * slot_bits(small), slot_bits(small)))
        * from_small("ue8m0", field(scales, 8 * i, 8))
        for i in (0, 1)
    ]
    return sum(encode(finish(words, kind, v), kind) << 16 * i for i, v in enumerate(values))


def small_conversion(text):
    *words, to, source = (word.removesuffix("x2") for word in text.split("."))
    if to in HALVES:
        scales = " codes" * ("scaled::n2::ue8m0" in words)
        code = f"{text} {{0}}, {'%byte' if source == 'e2m1' else '{1}'}{', {2}' * bool(scales)}"
        code = "cvt.u8.u16 %byte, {1}; " + code
        return form(code, "b32 codes" + scales, widen_pair, words, to, source)
    column = f"{to}-{source}" if to in SMALL else "powers" if source == "f32" else "bf16x2"
    count = 2 if source == "f32" else 1
    code = f"{text} {'%byte' if to == 'e2m1' else '{0}'}, {{1}}{', {2}' * (count - 1)}"
    code += "; cvt.u16.u8 {0}, %byte" * (to == "e2m1")
    return form(code, "b16" + f" {column}" * count, narrow_pair, words, to, source)


def needing(target, version, forms):
    return [replace(each, target=target, version=version) for each in forms]


def fp8_forms():
    texts = spell("cvt.rn.satfinite", "- relu", "e4m3x2 e5m2x2", "f32 f16x2")
    texts += spell("cvt.rn", "- relu", "f16x2", "e4m3x2 e5m2x2")
    return needing("89", "8.1", map(small_conversion, texts))


def fp6_fp4_and_scale_forms():
    texts = spell("cvt.rn.satfinite", "- relu", "e2m3x2 e3m2x2 e2m1x2", "f32")
    texts += spell("cvt.rn", "- relu", "f16x2", "e2m3x2 e3m2x2 e2m1x2")
    texts += spell("cvt", "rz rp", "- satfinite", "ue8m0x2", "f32 bf16x2")
    return needing("120f", "8.8", map(small_conversion, [*texts, "cvt.rn.bf16x2.ue8m0x2"]))


def extreme_of_sizes(words, kind, *sources):
    chosen = [abs(v) if "abs" in words else v for v in sources]
    choose = partial(extreme, min if words[0] == "min" else max, "NaN" in words, None)
    best = calculate(words, kind, lambda _, a, b, c: choose(choose(a, b), c), *(chosen * 2)[:3])
    if "xorsign" not in words or math.isnan(best):
        return best
    return math.copysign(best, math.prod(math.copysign(1, v) for v in sources))


def extreme_form(text, count):
    *words, kind = text.split(".")
    return form(text, same(kind, count), extreme_of_sizes, words, kind)


def in_vector(text, meaning):
    """An atomic operation on two halves in memory, whose new values are the result."""
    code = "st.global.b32 [%global], {1}; {{ .reg .b16 a, b; mov.b32 {{a, b}}, {2}; "
    code += f"red.global.{text} [%global], {{{{a, b}}}}; }}}} ld.global.b32 {{0}}, [%global]"
    return replace(meaning, text=code)


def sm_90_forms():
    forms = [arithmetic(text) for text in spell("add sub mul", "bf16 bf16x2")]
    texts = spell("cvt", "rn rz rm rp", "bf16", "f64 f16 s32 u64") + ["cvt.rn.f16.bf16"]
    texts += spell("cvt", "rni rzi", "s16 u32 s64 bf16", "bf16") + ["cvt.f64.bf16"]
    forms += map(conversion, texts)
    forms += map(comparison, spell("setp", "lt equ nan", "bf16"))
    for text in spell("min max", "- NaN", "xorsign.abs", "f32 f16 bf16"):
        forms.append(extreme_form(text, 2))
    for name, kind in product(("add", "min", "max"), HALVES):
        forms.append(in_vector(f"{name}.noftz.v2.{kind}", arithmetic(f"{name}.{kind}x2")))
    for name, join in ("and", all), ("or", any):
        forms.append(
            form(
                f"lop3.{name}.b32 _|{{0}}, {{1}}, {{2}}, {{3}}, 0x80, {{4}}",
                "pred b32 b32 b32 pred",
                lambda join, a, b, c, q: join([look_up(0x80, a, b, c), q]),
                join,
            )
        )
    return needing("90", "8.3", forms)


def two_floats(meaning, *sources):
    parts = [meaning(*(decode(field(v, i, 32), "f32") for v in sources)) for i in (0, 32)]
    if None in parts or any(map(math.isnan, parts)):  # a NaN's payload is not fixed
        return None
    return encode(parts[1], "f32") << 32 | encode(parts[0], "f32")


def sm_100_forms():
    forms = []
    for text in spell("add sub mul fma", "rn rz rm rp rn.ftz"):
        single = arithmetic(f"{text}.f32")
        kinds = "b64" + " f32x2" * single.kinds.count(" ")
        forms.append(form(f"{text}.f32x2", kinds, two_floats, single.meaning))
    for text, kind in product(spell("add sub fma", "rn rm rz.sat"), HALVES):
        kinds = f"f32 {kind} {kind} f32" if text.startswith("fma") else f"f32 {kind} f32"
        forms.append(form(f"{text}.f32.{kind}", kinds, arithmetic(f"{text}.f32").meaning))
    forms += (extreme_form(text, 3) for text in spell("min max", "- ftz", "- NaN", "- abs", "f32"))
    for text in spell("cvt", "rna.satfinite rn rz rn.relu rn.satfinite rz.satfinite.relu"):
        forms += (
            form(f"{text}.tf32.f32", f"f32 {k}", to_tf32, text.split(".")) for k in ("f32", "ties")
        )
    return needing("100", "8.8", forms)


def ptx_9_2_forms():
    texts = spell("cvt.rn.satfinite", " ".join(f"{small}x2" for small in SMALL), "f16x2 bf16x2")
    texts += spell("cvt.rn", "- relu.satfinite.scaled::n2::ue8m0", "bf16x2", "e4m3x2 e5m2x2 e2m1x2")
    forms = [*map(small_conversion, texts), form("neg.s8x4", "b32 b32", by_elements, "neg.s8x4")]
    texts = spell("add sub add.sat sub.sat min max", "u8x4 s8x4") + ["min.relu.s8x4"]
    texts += spell("add.sat", "u16x2 s16x2 u32")
    forms += (form(text, "b32 s16x2 s16x2", by_elements, text) for text in texts)
    return needing("120f", "9.2", forms)


LATER_GROUPS = [fp8_forms, fp6_fp4_and_scale_forms, sm_90_forms, sm_100_forms, ptx_9_2_forms]
