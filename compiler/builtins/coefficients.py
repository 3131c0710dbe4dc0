#!/usr/bin/env python3
"""Derive the polynomials and split constants of the maths functions, and write library/math/coefficients.h.

Needs mpmath. The header is committed, so a build does not run this.
"""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import mpmath as mp  # type: ignore[import-untyped, import-not-found, unused-ignore]

mp.mp.prec = 256
Real = Any
Function = Callable[[Real], Real]


@dataclass
class Format:
    name: str
    digits: int
    exponent_bits: int
    suffix: str

    def pick(self, for_float: Real, for_double: Real) -> Real:
        return for_float if self.name == "float" else for_double

    def literal(self, value: Real) -> str:
        mantissa, exponent = float(value).hex().split("p")
        return f"{mantissa.rstrip('0').rstrip('.')}p{exponent}{self.suffix}"


def rounded(value: Real, digits: int) -> Real:
    with mp.workprec(digits):
        return +value


def remez(xs: list[Real], ys: list[Real], weights: list[Real], powers: range) -> list[Real]:
    """The coefficients of the given powers that minimise the greatest weighted error at the points xs."""
    count = len(powers) + 1
    rows = [[weight * x**power for power in powers] for x, weight in zip(xs, weights, strict=True)]
    targets = [y * weight for y, weight in zip(ys, weights, strict=True)]
    # A missing odd power of x flips the alternation at zero.
    flips = [mp.sign(x) ** powers[0] for x in xs]
    chosen = [(3 * i + 1) * len(xs) // (3 * count) for i in range(count)]
    for _ in range(30):
        system = mp.matrix([[*rows[at], (-1) ** i * flips[at]] for i, at in enumerate(chosen)])
        solution = list(mp.lu_solve(system, mp.matrix([targets[at] for at in chosen])))[:-1]
        errors = [(mp.fdot(row, solution) - y) * flip for row, y, flip in zip(rows, targets, flips, strict=True)]
        runs = groupby(enumerate(errors), key=lambda point: point[1] > 0)
        peaks = [max((abs(error), at) for at, error in run) for _, run in runs]
        while len(peaks) > count:
            # The signs keep alternating if an end goes, or two neighbours.
            least = peaks.index(min(peaks if len(peaks) > count + 1 else [peaks[0], peaks[-1]]))
            peaks.pop(least)
            if 0 < least < len(peaks):
                peaks.remove(min(peaks[least - 1 : least + 1]))
        if chosen == [at for _, at in peaks]:
            break
        chosen = [at for _, at in peaks]
    return solution


def fit(form: Format, name: str, counts: tuple[int, int], low: Real, high: Real, f: Function, weight: Function) -> str:
    """A polynomial for f, where `weight` turns its error into the relative error of the result that it serves.

    Each coefficient is rounded in turn, and the later ones make up for it.
    """
    count, points = form.pick(*counts), 300
    xs = [low + (high - low) * (1 - mp.cospi((i + mp.mpf(0.5)) / points)) / 2 for i in range(points)]
    ys, weights = [f(x) for x in xs], [abs(weight(x)) for x in xs]
    coefficients = []
    for power in range(count):
        coefficient = rounded(remez(xs, ys, weights, range(power, count))[0], form.digits)
        coefficients.append(coefficient)
        ys = [y - coefficient * x**power for x, y in zip(xs, ys, strict=True)]
    error = max(abs(y * weight) for y, weight in zip(ys, weights, strict=True)) * 2**form.digits
    return f"// Within {float(error):.2f} ulp.\n{table(form, name, coefficients)}"


def table(form: Format, name: str, values: list[Real]) -> str:
    text = f"static constant {form.name} {name}_{form.name}[] = {{{', '.join(map(form.literal, values))}}};"
    return textwrap.fill(text, 120, subsequent_indent="    ", break_on_hyphens=False)


def split(form: Format, name: str, value: Real, *widths: int) -> str:
    """The value as a sum of parts with the given numbers of digits."""
    parts: list[Real] = []
    for width in widths:
        parts.append(rounded(value - sum(parts), width))
    return table(form, name, parts)


def constants(form: Format) -> Iterator[str]:
    digits = form.digits
    # The first part times any exponent is exact.
    short = digits - form.exponent_bits
    yield split(form, "LN2", mp.ln2, short, digits)
    yield split(form, "LOG10_2", mp.log10(2), short, digits)
    yield split(form, "LOG10_E", 1 / mp.ln10, digits, digits)
    yield split(form, "PI", mp.pi, digits, digits, digits)
    chunks = 2 ** (form.exponent_bits - 1) // digits + 5
    with mp.workprec(digits * (chunks + 2)):
        values = [mp.floor(2 ** (digits * (i + 1)) / mp.pi) % 2**digits for i in range(chunks)]
    yield table(form, "DIGITS_OF_ONE_OVER_PI", values)


def polynomials(form: Format) -> Iterator[str]:
    def series(name: str, counts: tuple[int, int], low: Real, high: Real, f: Function, *leading: int) -> str:
        """f(x) = leading terms + x^len(leading) P(x)"""

        def rest(x: Real) -> Real:
            return (f(x) - sum(c * x**power for power, c in enumerate(leading))) / x ** len(leading)

        return fit(form, name, counts, low, high, rest, lambda x: x ** len(leading) / f(x))

    def even(name: str, counts: tuple[int, int], limit: Real, f: Function) -> str:
        """f(x) = 1 + x^2 P(x^2)"""
        return series(name, counts, 0, limit**2, lambda z: f(mp.sqrt(z)), 1)

    def odd(name: str, counts: tuple[int, int], limit: Real, f: Function) -> str:
        """f(x) = x + x^3 P(x^2)"""
        return even(name, counts, limit, lambda x: f(x) / x)

    half = mp.mpf(0.5001)
    reach = half * mp.ln2
    yield series("EXP", (5, 11), -reach, reach, mp.exp, 1)
    yield series("PRECISE_EXP", (6, 11), -reach, reach, mp.exp, 1)
    yield series("EXP2", (5, 11), -half, half, lambda x: 2**x, 1)
    yield series("EXP10", (6, 11), -reach / mp.ln10, reach / mp.ln10, lambda x: 10**x, 1)
    yield series("EXPM1", (5, 10), -reach, reach, mp.expm1, 0, 1)
    yield odd("SINH", (3, 5), reach, mp.sinh)
    yield even("COSH", (3, 5), reach, mp.cosh)

    root = mp.sqrt(2)
    yield odd("LOG_OF_RATIO", (3, 8), 2 * (root - 1) / (root + 1), lambda s: 2 * mp.atanh(s / 2))
    if form.name == "float":
        yield series("LOG1P", (8, 0), 1 / root - 1, root - 1, mp.log1p, 0, 1)
        yield series("NATIVE_EXP2", (4, 0), -half, half, lambda x: 2**x, 1)
        yield series("SRGB", (7, 0), mp.sqrt(0.04) - 1, 0, lambda s: (((s + 1) ** 2 - 1) / 1.055 + 1) ** 2.4, 1)
    else:
        yield odd("LOG1P", (0, 7), (root - 1) / (root + 1), mp.atanh)

    # A large argument's multiple of pi is chosen with a rounded 1 / pi, so the remainder can overshoot.
    overshoot = form.pick(0.022, 1e-6)
    yield odd("SIN", (3, 6), mp.pi / 4 + overshoot, mp.sin)
    yield even("COS", (4, 6), mp.pi / 4 + overshoot, mp.cos)
    yield even("X_COT", (4, 9), mp.pi / 4 + overshoot, lambda x: x * mp.cot(x))
    yield odd("ATAN", (8, 19), mp.mpf(1), mp.atan)
    yield odd("ASIN", (5, 12), half, mp.asin)

    def erf_exponent(x: Real) -> Real:
        return mp.log(mp.erfc(x)) / x

    def scaled_erfc(t: Real) -> Real:
        x = 3 * (1 + t) / (1 - t)
        return (x + 3) * mp.exp(x * x) * mp.erfc(x)

    def near_gamma(u: Real) -> Real:
        return (mp.rgamma(2 + u) - 1) / (u * (u + 1))

    def stirling(t: Real) -> Real:
        return mp.exp(mp.loggamma(1 / t) - (1 / t - 0.5) * mp.log(1 / t) + 1 / t)

    erf_limit, erfc_limit = mp.mpf(form.pick(4, 6)), mp.mpf(form.pick(10.5, 27.5))
    yield fit(form, "ERF_EXPONENT", (8, 21), 0, erf_limit, erf_exponent, lambda x: x * mp.erfc(x) / mp.erf(x))
    yield series("SCALED_ERFC", (9, 22), -1, (erfc_limit - 3) / (erfc_limit + 3), scaled_erfc)
    yield series("NEAR_GAMMA", (10, 19), mp.mpf(-1.5), 1, near_gamma)
    yield series("STIRLING", (5, 13), 0, 1 / mp.mpf(3), stirling)


def main() -> None:
    blocks = ["// Written by coefficients.py, which says what each table is. Low powers come first.", "#pragma once"]
    for form in Format("float", 24, 8, "f"), Format("double", 53, 11, ""):
        blocks += ["\n".join(constants(form)), "\n".join(polynomials(form))]
    (Path(__file__).parent / "library/math/coefficients.h").write_text("\n\n".join(blocks) + "\n")


if __name__ == "__main__":
    main()
