"""Record a structure's NumPy arithmetic as a list of steps that compiled code can replay.

The structure computes with arrays of symbols in place of numbers, so it needs no second, compiled version.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from followup.bayes.samplers.parts import pack
from followup.covariance import Structure
from followup.linalg import Array

MULTIPLY, ADD, SUBTRACT, DIVIDE, POWER, EXP, LOG, TANH, SQRT, ABS, INPUT, CONSTANT = range(12)


class Symbol:
    """The result of one step. NumPy calls methods such as `exp` on the elements of an object array."""

    def __init__(self, tape: "Tape", index: int) -> None:
        self.tape, self.index = tape, index

    def _with(self, operation: int, left: Any, right: Any) -> Any:
        if not isinstance(left, Symbol | Real) or not isinstance(right, Symbol | Real):
            return NotImplemented
        return self.tape.apply(operation, self.tape.symbol(left), self.tape.symbol(right))

    def __add__(self, other: Any) -> Any:
        return self._with(ADD, self, other)

    def __mul__(self, other: Any) -> Any:
        return self._with(MULTIPLY, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Any:
        return self._with(SUBTRACT, self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._with(SUBTRACT, other, self)

    def __truediv__(self, other: Any) -> Any:
        return self._with(DIVIDE, self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._with(DIVIDE, other, self)

    def __pow__(self, other: Any) -> Any:
        if isinstance(other, Real) and other in (1, 2):
            return self * self if other == 2 else self
        return self._with(POWER, self, other)

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return self._with(ABS, self, self)

    def exp(self) -> Any:
        return self._with(EXP, self, self)

    def log(self) -> Any:
        return self._with(LOG, self, self)

    def tanh(self) -> Any:
        return self._with(TANH, self, self)

    def sqrt(self) -> Any:
        return self._with(SQRT, self, self)

    def cosh(self) -> Any:
        return (self.exp() + 1 / self.exp()) * 0.5


class Tape:
    """Steps in the order in which they were made. A step that was made before is not made again."""

    def __init__(self) -> None:
        self.made: dict[tuple[int, Any, Any], Symbol] = {}
        self.zero, self.one = self.symbol(0), self.symbol(1)

    def add(self, *step: Any) -> Symbol:
        return self.made.setdefault(step, Symbol(self, len(self.made)))

    def symbol(self, value: Any) -> Symbol:
        return value if isinstance(value, Symbol) else self.add(CONSTANT, float(value), None)

    def apply(self, operation: int, left: Symbol, right: Symbol) -> Symbol:
        if operation in (ADD, MULTIPLY) and left.index < right.index:
            left, right = right, left
        if right is (self.one if operation in (MULTIPLY, DIVIDE) else self.zero if operation <= SUBTRACT else None):
            return left
        if (operation == MULTIPLY and right is self.zero) or (operation == SUBTRACT and left is right):
            return self.zero
        if left is self.zero and operation in (ABS, EXP, DIVIDE):
            return self.one if operation == EXP else self.zero
        return self.add(operation, left.index, right.index)


@dataclass(frozen=True, eq=False)
class Program:
    steps: Array  # (steps, 3) operation, left register, right register
    outputs: Array  # registers of the packed Sigma, and then of the log prior
    registers: Array  # theta, the times if they are inputs, the constants, and one for each step


def record_structure(structure: Structure, order: Array) -> Program:
    """Sigma with its visits in `order`, and the log prior. With several schedules, the times are inputs too."""
    tape = Tape()
    n_inputs = structure.size + (structure.n_visits if structure.times.ndim == 2 else 0)
    inputs = np.array([tape.add(INPUT, index, None) for index in range(n_inputs)])
    theta = inputs[None, : structure.size]
    if structure.times.ndim == 2:
        structure = structure.at(inputs[structure.size :])
    results = [*pack(structure.matrix(theta)[0][np.ix_(order, order)]), structure.log_prior(theta)[0]]
    outputs = [tape.symbol(value).index for value in results]
    made = list(tape.made)
    needed = set(outputs)
    for index in reversed(range(len(made))):
        if index in needed and made[index][0] < INPUT:
            needed.update(made[index][1:])
    constants = [index for index in sorted(needed) if made[index][0] == CONSTANT]
    computed = [index for index in sorted(needed) if made[index][0] < INPUT]
    kept = [*(symbol.index for symbol in inputs), *constants, *computed]
    register = {index: place for place, index in enumerate(kept)}
    steps = [(made[index][0], register[made[index][1]], register[made[index][2]]) for index in computed]
    values = [made[index][1] if made[index][0] == CONSTANT else math.nan for index in kept]
    return Program(
        np.array(steps, dtype=np.uint32).reshape(-1, 3),
        np.array([register[index] for index in outputs], dtype=np.uint32),
        np.array(values),
    )
