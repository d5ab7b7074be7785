"""The built-in models. Each is one formula."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

_POSITIVE = (0.0, math.inf)


@dataclass(frozen=True)
class Builtin:
    description: str
    formula: str
    parameters: tuple[str, ...]
    # What physics allows, never an experiment's narrower range.
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    # Groups of parameters that can trade places. Fits sort the groups by their last member.
    interchangeable: tuple[tuple[str, ...], ...] = ()


def _two_exponentials(description: str, sign: str) -> Builtin:
    return Builtin(
        description,
        f"a0 {sign} a1*exp(-x/b1) {sign} a2*exp(-x/b2)",
        ("a0", "a1", "b1", "a2", "b2"),
        {"b1": _POSITIVE, "b2": _POSITIVE},
        (("a1", "b1"), ("a2", "b2")),
    )


def _kvfd(description: str, by_modulus: str, ramp_response: str) -> Builtin:
    """A load that rises at 2.5e-4 until x = 2 and holds is a ramp less the same ramp 2 later."""
    now, later = (ramp_response.format(u=u) for u in ("max(x, 0)", "max(x - 2, 0)"))
    return Builtin(
        description,
        f"2.5e-4{by_modulus}*({now} - {later})",
        ("E0", "alpha", "tau"),
        {"E0": _POSITIVE, "alpha": (0.0, 1.0), "tau": _POSITIVE},
    )


BUILTINS = {
    "fourier": Builtin(
        "three harmonics of period 1, with amplitudes a1-a3 and phases b1-b3",
        "a1*cos(2*pi*x + b1) + a2*cos(4*pi*x + b2) + a3*cos(6*pi*x + b3)",
        ("a1", "b1", "a2", "b2", "a3", "b3"),
        dict.fromkeys(("a1", "a2", "a3"), _POSITIVE),
    ),
    "exp-decay": _two_exponentials("a constant plus two decaying exponentials", "+"),
    "exp-rise": _two_exponentials("a constant less two decaying exponentials", "-"),
    "kvfd-relaxation": _kvfd(
        "stress in Kelvin-Voigt fractional tissue under a ramp-and-hold strain",
        "*E0",
        "({u} + tau**alpha/gamma(2 - alpha)*{u}**(1 - alpha))",
    ),
    "kvfd-creep": _kvfd(
        "strain in Kelvin-Voigt fractional tissue under a ramp-and-hold stress",
        "/E0",
        "{u}*({u}/tau)**alpha*mittag_leffler(alpha, 2 + alpha, -({u}/tau)**alpha)",
    ),
    "harmonic": Builtin(
        "fractional tissue at one frequency, which fixes only two of its three parameters",
        "a1*(cos(2*pi*x) + sin(2*pi*x))"
        " + a3*(2*pi)**a2*(cos(a2*pi/2)*(cos(2*pi*x) + sin(2*pi*x))"
        " + sin(a2*pi/2)*(cos(2*pi*x) - sin(2*pi*x)))",
        ("a1", "a2", "a3"),
        {"a1": _POSITIVE, "a2": (0.0, 1.0), "a3": _POSITIVE},
    ),
}
