"""How far the fit of one curve can be trusted."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    AT_BOUND = 1
    UNIDENTIFIABLE = 2
    NOT_CONVERGED = 3
    NO_DATA = 4
    UNEXPLAINED = 5

    @property
    def advice(self) -> str:
        return _ADVICE[self]


_ADVICE = {
    Status.OK: "The fit converged inside its bounds.",
    Status.AT_BOUND: "A parameter rests on a bound. Widen the bound unless it is physical.",
    Status.UNIDENTIFIABLE: "The data do not determine some parameters. Fix one of them.",
    Status.NOT_CONVERGED: "The fit diverged or stalled. Give bounds, a start or a simpler model.",
    Status.NO_DATA: "The curve has too few usable points, or a value given for it is unusable.",
    Status.UNEXPLAINED: "No fit inside the bounds explains it. Check model, bounds and sigma.",
}
