"""The average generalisation error bound of Alexandre, Campilho and Kamel (2004)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, sqrt
from typing import Annotated, Self

from moe_studio.common.records import Items, NullableFloat, Record, map_to_key

ORIGINAL_DIVISOR = 1.0
#: The paper's empirical divisor of the weight count.
CORRECTED_DIVISOR = 18.0
#: The minimum and maximum divisor that the user can select.
DIVISOR_RANGE = 0.1, 100_000


class BoundInputsRecord(Record):
    """The saved and printed form of `BoundInputs`."""

    row_count: Annotated[int, map_to_key("rows")]
    weight_count: Annotated[int | float, map_to_key("weights")]
    train_error: Annotated[NullableFloat, map_to_key("train_error")]
    effective_weight_count: Annotated[float | None, map_to_key("effective_weights")] = None


class BoundRecord(Record):
    """The saved and printed form of a `Bound`."""

    experts: Annotated[Items[BoundInputsRecord], map_to_key("experts")]
    gate: Annotated[BoundInputsRecord | None, map_to_key("gate")]


@dataclass(frozen=True)
class BoundInputs:
    """One network's inputs to the bound: row count m, weight count d and training error α."""

    row_count: int
    weight_count: float
    train_error: float
    #: γ, or `None` if it is undefined or has not been computed.
    effective_weight_count: float | None = None

    def compute_penalty(self, divisor: float) -> float:
        """Return the complexity penalty ½√(d / (`divisor` · m)), or 0 if m is 0."""
        return 0.5 * sqrt(self.weight_count / (divisor * self.row_count)) if self.row_count else 0.0

    def to_record(self) -> BoundInputsRecord:
        return BoundInputsRecord(
            row_count=self.row_count,
            weight_count=self.weight_count,
            train_error=self.train_error,
            effective_weight_count=self.effective_weight_count,
        )

    @classmethod
    def from_record(cls, record: BoundInputsRecord) -> Self:
        return cls(
            row_count=record.row_count,
            weight_count=record.weight_count,
            train_error=record.train_error,
            effective_weight_count=record.effective_weight_count,
        )


@dataclass(frozen=True)
class BoundTerm:
    """One network's term of the bound, factor · (α + penalty).

    `error` and `penalty` are already multiplied by `factor`.
    """

    #: Pᵢ for an expert, 1 − Σ Pᵢαᵢ for the gate.
    factor: float
    error: float
    penalty: float

    @property
    def value(self) -> float:
        return self.error + self.penalty


@dataclass(frozen=True)
class Bound:
    """The unclipped bound of equation (10), or of equation (3) for one expert and no gate."""

    experts: tuple[BoundInputs, ...]
    gate: BoundInputs | None = None

    @property
    def components(self) -> tuple[BoundInputs, ...]:
        """The experts, followed by the gate if there is one."""
        return self.experts + ((self.gate,) if self.gate else ())

    def with_components(self, components: Sequence[BoundInputs]) -> Bound:
        return Bound(tuple(components[: len(self.experts)]), components[-1] if self.gate else None)

    @property
    def effective_bound(self) -> Bound | None:
        """The bound with each network's γ in place of d, for use with divisor 1.

        It is `None` unless every γ is available.
        """
        effective_components = [
            replace(component, weight_count=component.effective_weight_count)
            for component in self.components
            if component.effective_weight_count is not None
        ]
        if len(effective_components) != len(self.components):
            return None
        return self.with_components(effective_components)

    def compute_totals(self, divisor: float = CORRECTED_DIVISOR) -> dict[str, float | None]:
        """Return the original, corrected and effective bounds, by name."""
        effective_bound = self.effective_bound
        return {
            "original": self.compute_total(ORIGINAL_DIVISOR),
            "corrected": self.compute_total(divisor),
            "effective": effective_bound.compute_total(ORIGINAL_DIVISOR)
            if effective_bound
            else None,
        }

    def compute_terms(self, divisor: float) -> list[BoundTerm]:
        """Return one term for each of `components`."""
        row_count = sum(expert.row_count for expert in self.experts)
        factors = [expert.row_count / row_count for expert in self.experts]
        if self.gate:
            error_count = sum(expert.row_count * expert.train_error for expert in self.experts)
            factors.append(1 - error_count / row_count)
        return [
            BoundTerm(
                factor=factor,
                error=factor * component.train_error,
                penalty=factor * component.compute_penalty(divisor),
            )
            for factor, component in zip(factors, self.components, strict=True)
        ]

    def compute_total(self, divisor: float) -> float:
        return sum(term.value for term in self.compute_terms(divisor))

    def to_record(self) -> BoundRecord:
        return BoundRecord(
            experts=tuple(expert.to_record() for expert in self.experts),
            gate=self.gate.to_record() if self.gate else None,
        )

    @classmethod
    def from_record(cls, record: BoundRecord) -> Self:
        return cls(
            experts=tuple(map(BoundInputs.from_record, record.experts)),
            gate=BoundInputs.from_record(record.gate) if record.gate else None,
        )


def compute_max_divisor(bounds: Sequence[Bound], errors: Sequence[float]) -> float:
    """Return the divisor c at which the mean bound A + B/√c equals the mean of `errors`.

    The result is infinite if the bound never falls that low.
    """
    terms = [term for bound in bounds for term in bound.compute_terms(ORIGINAL_DIVISOR)]
    excess_error = sum(errors) - sum(term.error for term in terms)
    total_penalty = sum(term.penalty for term in terms)
    return (total_penalty / excess_error) ** 2 if excess_error > 1e-12 else inf


def compute_error_interval(error_count: float, row_count: float) -> tuple[float, float]:
    """Return the Clopper–Pearson 95 % interval of the error rate `error_count` / `row_count`.

    It is exact for counts of independent rows, and approximate for an effective sample size.
    """
    from scipy.special import betaincinv  # Imported lazily, to keep start-up fast.

    low = betaincinv(error_count, row_count - error_count + 1, 0.025) if error_count else 0.0
    high = (
        betaincinv(error_count + 1, row_count - error_count, 0.975)
        if error_count < row_count
        else 1.0
    )
    return float(low), float(high)
