"""Mixtures whose softmax gates train together with their experts: flat, or as a tree."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from moe_studio.common.errors import InputError
from moe_studio.common.notes import Note
from moe_studio.learning.networks.gating import GateTree
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.training.em import M_STEP_ITERATIONS
from moe_studio.learning.training.job import (
    NetworkGroup,
    TrainingJob,
    TrainingSettings,
    WeightSnapshots,
)
from moe_studio.learning.training.objectives import build_objective
from moe_studio.machines.framework.base import (
    EXPERTS_METADATA,
    GATE_HIDDEN_METADATA,
    FitContext,
    FitTask,
    Machine,
    MlpHiddenUnits,
    SettingRestriction,
)
from moe_studio.machines.framework.committee import normalise_outputs
from moe_studio.machines.framework.initialisation import START_METADATA, InitMethod
from moe_studio.machines.mixture_model import MixtureModel, find_unused_experts
from moe_studio.settings import SettingMetadata, settings

MAX_LEAVES = 32
#: A sharp boundary needs large weights, so the gates get only this fraction of the weight decay.
GATE_DECAY_FACTOR = 0.1


@settings
class BaseMixture(Machine):
    """The settings and the training that the flat and the hierarchical mixture share."""

    model_class = MixtureModel
    is_dynamic = True

    member: Annotated[
        Literal["linear", "mlp"],
        SettingMetadata(
            "Expert", "What kind of model each expert is.", choice_labels=("Linear", "MLP")
        ),
    ] = "mlp"
    hidden: MlpHiddenUnits = 4
    objective: Annotated[
        Literal["likelihood", "squared"],
        SettingMetadata(
            "Objective",
            "Under the mixture likelihood each expert must be right alone, so they specialise. "
            "Under the squared error of their blend, they cooperate.",
            choice_labels=("Likelihood", "Squared error"),
        ),
    ] = "likelihood"
    start: Annotated[InitMethod, START_METADATA] = "spread"
    gate_hidden: Annotated[int, replace(GATE_HIDDEN_METADATA, is_advanced=True)] = 0
    top_k: Annotated[
        int | None,
        SettingMetadata(
            "Top k",
            "A sparse gate, as in large language models: only k experts are used for each row. "
            "Auto uses them all.",
            1,
            MAX_LEAVES,
            is_advanced=True,
        ),
    ] = None
    balance: Annotated[
        float,
        SettingMetadata(
            "Balance",
            "The weight of a loss that grows when a sparse gate sends most rows to a few experts.",
            0,
            100,
            step=0.1,
            is_advanced=True,
        ),
    ] = 0.0

    def list_restrictions(self, training: TrainingSettings) -> list[SettingRestriction]:
        objective_reason = "EM maximises the likelihood, and cannot minimise the squared error."
        top_k_reason = "EM has no sparse gate."
        restrictions = []
        if training.optimiser == "em":
            restrictions.append(SettingRestriction("objective", objective_reason, "squared"))
            restrictions.append(SettingRestriction("top_k", top_k_reason))
        if self.top_k is None:
            balance_reason = "The balance loss is for a sparse gate: set Top k."
            restrictions.append(SettingRestriction("balance", balance_reason))
        if training.optimiser != "em" and (self.top_k or self.objective == "squared"):
            optimiser_reason = top_k_reason if self.top_k else objective_reason
            restrictions.append(SettingRestriction("optimiser", optimiser_reason, "em"))
        return restrictions

    @property
    @abstractmethod
    def gate_tree(self) -> GateTree: ...

    def fit(self, context: FitContext) -> FitTask:
        rows = context.rows
        training = context.training
        tree = self.gate_tree
        uses_likelihood = self.objective == "likelihood"
        weight_decay = training.resolve_weight_decay(rows, is_squared_error=not uses_likelihood)
        expert, gate = self._build_architectures(rows.input_count, rows.output_count)
        groups = [
            NetworkGroup(expert, weight_decay, tree.leaf_count),
            NetworkGroup(gate, GATE_DECAY_FACTOR * weight_decay, tree.gate_count),
        ]
        initial_weights = [
            expert.init_weights(context.make_rng(1, index), rows.class_mask)
            for index in range(tree.leaf_count)
        ]
        init_gates = (
            tree.init_random_weights if self.start == "random" else tree.init_kmeans_weights
        )
        initial_weights.append(init_gates(rows.x, context.make_rng(0), self.gate_hidden))
        if uses_likelihood and not rows.class_count:
            # Each expert's log variance is the bias of a network without inputs.
            groups.append(NetworkGroup(Architecture(0, 0, 1), 0.0, tree.leaf_count))
            initial_weights.append(np.zeros(tree.leaf_count, np.float32))
        snapshots = WeightSnapshots.from_initial_weights(
            np.concatenate(initial_weights), training.epochs, context.snapshot_count
        )
        top_k = self.top_k if self.top_k and self.top_k < tree.leaf_count else None
        objective = build_objective(
            self.objective,
            tree,
            training.get_output_name(rows),
            top_k,
            self.balance if top_k else 0.0,
        )
        model = MixtureModel(
            groups=tuple(groups),
            objective=objective,
            snapshots=snapshots,
            class_mask=rows.class_mask,
            uses_em=training.optimiser == "em",
            resolved_settings={"weight_decay": weight_decay, "top_k": top_k or tree.leaf_count},
        )
        yield model
        yield [TrainingJob(rows, model.groups, objective, training, snapshots)]
        mixing_weights = model.build_committee(-1).compute_mixing_weights(rows.x)
        if find_unused_experts(normalise_outputs(mixing_weights).mean(axis=1)).any():
            model.notes.append(
                Note("One or more experts fell out of use: the gate gives them almost no weight.")
            )

    def list_architectures(
        self, input_count: int, output_count: int
    ) -> list[tuple[Architecture, float]]:
        expert, gate = self._build_architectures(input_count, output_count)
        tree = self.gate_tree
        return [(expert, 1.0)] * tree.leaf_count + [(gate, 1.0)] * tree.gate_count

    def estimate_seconds(
        self, row_count: int, input_count: int, output_count: int, training: TrainingSettings
    ) -> float:
        passes_per_epoch = M_STEP_ITERATIONS + 1 if training.optimiser == "em" else 1
        seconds = Machine.estimate_seconds(self, row_count, input_count, output_count, training)
        return passes_per_epoch * seconds

    def _build_architectures(
        self, input_count: int, output_count: int
    ) -> tuple[Architecture, Architecture]:
        """Return the architecture of an expert and that of a gate."""
        hidden_count = self.hidden if self.member == "mlp" else 0
        expert = Architecture(input_count, hidden_count, output_count)
        gate = Architecture(input_count, self.gate_hidden, self.gate_tree.branching)
        return expert, gate


@settings
class SoftmaxMixture(BaseMixture):
    """Experts under one softmax gate."""

    kind = "mixture"
    title = "Mixture, softmax gate"
    summary = (
        "The gate has no targets: it learns, together with the experts, which expert to use for "
        "each input."
    )

    experts: Annotated[int, EXPERTS_METADATA] = 4

    @property
    def gate_tree(self) -> GateTree:
        return GateTree(1, self.experts)


@settings
class HierarchicalMixture(BaseMixture):
    """Experts at the leaves of a tree of softmax gates."""

    kind = "hierarchical"
    title = "Mixture, hierarchical"
    summary = "A tree of softmax gates, with an expert at each leaf, all trained together."

    depth: Annotated[
        int,
        SettingMetadata(
            "Depth", "The levels of gates above each expert.", 1, 5, is_listed_first=True
        ),
    ] = 2
    branching: Annotated[
        int, SettingMetadata("Branching", "The branches of each gate.", 2, 5, is_listed_first=True)
    ] = 2

    def __post_init__(self) -> None:
        expert_count = self.gate_tree.leaf_count
        if expert_count > MAX_LEAVES:
            raise InputError(
                f"Depth {self.depth} with branching {self.branching} makes {expert_count:,} "
                f"experts, but the maximum is {MAX_LEAVES}. Reduce depth or branching."
            )

    @property
    def gate_tree(self) -> GateTree:
        return GateTree(self.depth, self.branching)
