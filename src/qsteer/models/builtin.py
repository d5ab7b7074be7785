"""The built-in models. Each is one formula."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

_POSITIVE, _SHARE = (0.0, math.inf), (0.0, 1.0)
MOST_PRONY_TERMS = 31

# Kelvin–Voigt fractional tissue under a ramp of unit slope that began {u} ago, for E0 = 1.
_STRESS = "({u} + tau**alpha/gamma(2 - alpha)*{u}**(1 - alpha))"
_STRAIN = "{u}*({u}/tau)**alpha*mittag_leffler(alpha, 2 + alpha, -({u}/tau)**alpha)"


@dataclass(frozen=True)
class Builtin:
    description: str
    formula: str
    parameters: tuple[str, ...]
    # Of each parameter, in terms of the user's own units of x and y.
    units: tuple[str, ...]
    # What physics allows, never an experiment's narrower range.
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    # Groups of parameters that can trade places. Fits sort the groups by their last member.
    interchangeable: tuple[tuple[str, ...], ...] = ()
    # The share of one of two such terms, which becomes 1 less itself when they trade places.
    share: str = ""
    predictors: tuple[str, ...] = ("x",)


def _two_exponentials(description: str, sign: str) -> Builtin:
    return Builtin(
        description,
        f"a0 {sign} a1*exp(-x/b1) {sign} a2*exp(-x/b2)",
        ("a0", "a1", "b1", "a2", "b2"),
        ("y", "y", "x", "y", "x"),
        {"b1": _POSITIVE, "b2": _POSITIVE},
        (("a1", "b1"), ("a2", "b2")),
    )


def _kvfd(description: str, formula: str, *loads: str) -> Builtin:
    return Builtin(
        description,
        formula,
        ("E0", "alpha", "tau"),
        ("stress", "", "x"),
        {"E0": _POSITIVE, "alpha": _SHARE, "tau": _POSITIVE},
        predictors=("x", *loads),
    )


def _ramp_and_hold(by_modulus: str, response: str) -> str:
    """A load that rises at 2.5e-4 until x = 2 and holds is a ramp less the same ramp 2 later."""
    now, later = (response.format(u=u) for u in ("max(x, 0)", "max(x - 2, 0)"))
    return f"2.5e-4{by_modulus}*({now} - {later})"


def _inversion_recovery(description: str, around: str) -> Builtin:
    return Builtin(
        description,
        f"S0*{around}(1 - (1 + efficiency)*exp(-x/T1))",
        ("S0", "efficiency", "T1"),
        ("y", "", "x"),
        {"S0": _POSITIVE, "efficiency": _POSITIVE, "T1": _POSITIVE},
    )


def _tofts(description: str, *plasma: str) -> Builtin:
    return Builtin(
        description,
        "".join(f"{vp}*ca + " for vp in plasma) + "Ktrans*convolve_exp(ca, Ktrans/ve)",
        ("Ktrans", "ve", *plasma),
        ("1/x", "", *("" for _ in plasma)),
        {"Ktrans": _POSITIVE} | dict.fromkeys(("ve", *plasma), _SHARE),
        predictors=("x", "ca"),
    )


def _prony(count: int) -> Builtin:
    terms = tuple((f"a{n}", f"tau{n}") for n in range(1, count + 1))
    return Builtin(
        f"a relaxation modulus as a Prony series of N terms, for N up to {MOST_PRONY_TERMS}",
        "E0*(1" + "".join(f" - {a}*(1 - exp(-x/{tau}))" for a, tau in terms) + ")",
        ("E0", *(name for term in terms for name in term)),
        ("y", *("", "x") * count),
        {"E0": _POSITIVE} | {a: _SHARE for a, _ in terms} | {tau: _POSITIVE for _, tau in terms},
        terms,
    )


BUILTINS = {
    "fourier": Builtin(
        "three harmonics of period 1, with amplitudes a1-a3 and phases b1-b3",
        "a1*cos(2*pi*x + b1) + a2*cos(4*pi*x + b2) + a3*cos(6*pi*x + b3)",
        ("a1", "b1", "a2", "b2", "a3", "b3"),
        ("y", "rad") * 3,
        dict.fromkeys(("a1", "a2", "a3"), _POSITIVE),
    ),
    "exp-decay": _two_exponentials("a constant plus two decaying exponentials", "+"),
    "exp-rise": _two_exponentials("a constant less two decaying exponentials", "-"),
    "kvfd-relaxation": _kvfd(
        "stress in Kelvin-Voigt fractional tissue under a ramp-and-hold strain",
        _ramp_and_hold("*E0", _STRESS),
    ),
    "kvfd-creep": _kvfd(
        "strain in Kelvin-Voigt fractional tissue under a ramp-and-hold stress",
        _ramp_and_hold("/E0", _STRAIN),
    ),
    "harmonic": Builtin(
        "fractional tissue at one frequency, which fixes only two of its three parameters",
        "a1*(cos(2*pi*x) + sin(2*pi*x))"
        " + a3*(2*pi)**a2*(cos(a2*pi/2)*(cos(2*pi*x) + sin(2*pi*x))"
        " + sin(a2*pi/2)*(cos(2*pi*x) - sin(2*pi*x)))",
        ("a1", "a2", "a3"),
        ("y", "", "y·x^a2"),
        {"a1": _POSITIVE, "a2": _SHARE, "a3": _POSITIVE},
    ),
    "kvfd-stress": _kvfd(
        "stress in Kelvin-Voigt fractional tissue under a measured `strain`",
        f"E0*superpose({_STRESS.format(u='x')}, strain)",
        "strain",
    ),
    "kvfd-strain": _kvfd(
        "strain in Kelvin-Voigt fractional tissue under a measured `stress`",
        f"superpose({_STRAIN.format(u='x')}, stress)/E0",
        "stress",
    ),
    "ivim": Builtin(
        "diffusion MRI against b, with a perfusing share f that decays faster",
        "S0*(f*exp(-x*Dp) + (1 - f)*exp(-x*D))",
        ("S0", "f", "Dp", "D"),
        ("y", "", "1/x", "1/x"),
        {"S0": _POSITIVE, "f": _SHARE, "Dp": _POSITIVE, "D": _POSITIVE},
        (("D",), ("Dp",)),
        "f",
    ),
    "kurtosis": Builtin(
        "diffusion MRI against b, with excess kurtosis K",
        "S0*exp(-x*D + (x*D)**2*K/6)",
        ("S0", "D", "K"),
        ("y", "1/x", ""),
        {"S0": _POSITIVE, "D": _POSITIVE, "K": (-2.0, math.inf)},
    ),
    "t2": Builtin(
        "T2 or T2* decay against echo time",
        "S0*exp(-x/T2)",
        ("S0", "T2"),
        ("y", "x"),
        {"S0": _POSITIVE, "T2": _POSITIVE},
    ),
    "t1-vfa": Builtin(
        "T1 from spoiled gradient echoes against flip angle in degrees, at a given `TR`",
        "S0*sin(x*pi/180)*(1 - exp(-TR/T1))/(1 - exp(-TR/T1)*cos(x*pi/180))",
        ("S0", "T1"),
        ("y", "TR"),
        {"S0": _POSITIVE, "T1": _POSITIVE},
        predictors=("x", "TR"),
    ),
    "t1-ir": _inversion_recovery("T1 from a signed signal against inversion time", ""),
    "t1-ir-magnitude": _inversion_recovery("the same from a magnitude signal", "abs"),
    "tofts": _tofts("contrast agent in tissue against time, given the arterial input `ca`"),
    "extended-tofts": _tofts("the same with a plasma volume", "vp"),
    **{f"prony-{count}": _prony(count) for count in range(1, MOST_PRONY_TERMS + 1)},
}
# The same for listing, with the Prony series on one line.
DESCRIPTIONS = {
    re.sub(r"\d+$", "N", name) if "-" in name else name: builtin.description
    for name, builtin in BUILTINS.items()
}
