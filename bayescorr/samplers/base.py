"""What our step methods share: reading a model, and writing a point."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.blocking import PointType
from pymc.step_methods.compound import BlockedStep, Competence
from pymc.util import get_value_vars_from_user_vars
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorConstant, TensorVariable

from bayescorr.distributions.assignment import assignment_of
from bayescorr.messages import listing
from bayescorr.numerics.threads import SharedSetting

# Small graphs that run once are not worth compiling.
INTERPRETED = pytensor.compile.Mode(linker="py", optimizer="fast_compile")
# PyTensor sets its default mode while it compiles, so threads that overlap can leave the wrong one.
kept_compile_mode = SharedSetting(lambda: pytensor.config.change_flags(mode=pytensor.config.mode))


class AssignedStep(BlockedStep):
    """A step method for the variables that a model builder assigned to it."""

    name: str
    instead = "Pass step=pm.NUTS() to pm.sample instead."

    def __init__(
        self,
        vars: Sequence[TensorVariable] | None = None,
        *,
        model: pm.Model | None = None,
        rng: Any = None,
        **unused: Any,
    ) -> None:
        model = pm.modelcontext(model)
        self.vars = get_value_vars_from_user_vars(model.value_vars if vars is None else vars, model)
        self.rng = np.random.default_rng(rng)
        self.tune, self.steps_taken = True, 0
        self.model = model
        self.data: list[np.ndarray] | None = None
        self._read_if_changed()

    def _read_if_changed(self) -> None:
        """A step holds the model's data as constants, and ``pm.set_data`` may have changed them."""
        data = data_of(self.model)
        if self.data is None or not all(
            map(partial(np.array_equal, equal_nan=True), data, self.data)
        ):
            self.read_model(self.model, [self.model.values_to_rvs[value] for value in self.vars])
            self.data = data

    def read_model(self, model: pm.Model, owned: list[TensorVariable]) -> None:
        """Take from the model what the step needs, and refuse what it would ignore."""
        raise NotImplementedError

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        """Forget the previous chain."""
        super().setup_chain(rng, tune, draws)
        self.tune, self.steps_taken = tune > 0, 0
        self._read_if_changed()

    @classmethod
    def competence(cls, var: TensorVariable, has_grad: bool) -> Competence:  # type: ignore[override]
        """Ideal for assigned variables, and of no use for others."""
        return (
            Competence.IDEAL
            if assignment_of(var).get("step") == cls.name
            else Competence.INCOMPATIBLE
        )

    def refuse(self, reason: str, instead: str | None = None) -> ValueError:
        """The error for a model that an analytic step would get wrong."""
        return ValueError(
            f"{type(self).__name__} cannot sample this model: {reason}. {instead or self.instead}"
        )

    def require_only(
        self,
        model: pm.Model,
        owned: list[TensorVariable],
        expected: list[TensorVariable],
        instead: str | None = None,
    ) -> None:
        """Refuse if any term but the expected ones depends on the owned variables."""
        others = [term.name for term in dependants(model, owned) if term not in expected]
        if others:
            raise self.refuse(f"it would ignore {listing(others)}", instead)

    def constant(self, model: pm.Model, tensor: TensorVariable) -> np.ndarray:
        """The value of a tensor that must not depend on any random variable."""
        random = parents(model, [tensor])
        if random:
            raise self.refuse(f"it takes {listing(rv.name for rv in random)} to be known")
        return known_value(model, tensor)


def data_of(model: pm.Model) -> list[np.ndarray]:
    """The values that ``pm.set_data`` can change."""
    return [x.get_value() for x in model.data_vars if hasattr(x, "get_value")]


def known_value(model: pm.Model, tensor: TensorVariable) -> np.ndarray:
    """The value of a tensor that depends on no free variable, though perhaps on observed ones."""
    return evaluate(_replaced(model, tensor, {}))


def _replaced(model: pm.Model, tensor: TensorVariable, others: dict[Any, Any]) -> TensorVariable:
    """With the data in the place of observed variables, which would otherwise be drawn afresh."""
    data = {rv: rv.type.filter_variable(model.rvs_to_values[rv]) for rv in model.observed_RVs}
    replacements = data | others
    if tensor in replacements:
        return replacements[tensor]
    return pt.as_tensor(graph_replace(tensor, replacements, strict=False))


def evaluate(tensor: TensorVariable) -> np.ndarray:
    """The value of a graph without inputs."""
    if isinstance(tensor, TensorConstant):
        return np.asarray(tensor.data)
    return np.asarray(tensor.eval(mode=INTERPRETED))


def sketch(
    model: pm.Model, variables: list[TensorVariable], tensor: TensorVariable
) -> Callable[..., np.ndarray]:
    """A tensor as a function of some random variables' values, which is not worth compiling."""
    inputs = [x.type() for x in variables]
    output = _replaced(model, tensor, dict(zip(variables, inputs, strict=True)))
    return pytensor.function(inputs, output, mode=INTERPRETED, on_unused_input="ignore")


def parameters(rv: TensorVariable) -> list[TensorVariable]:
    """The parameters of a random variable, without the axes added for broadcasting."""
    return [unexpanded(parameter) for parameter in rv.owner.op.dist_params(rv.owner)]


def unexpanded(tensor: TensorVariable) -> TensorVariable:
    """A tensor without the leading axes that were added for broadcasting."""
    while tensor.owner and getattr(tensor.owner.op, "is_left_expand_dims", False):
        tensor = tensor.owner.inputs[0]
    return tensor


def parents(model: pm.Model, tensors: Iterable[TensorVariable]) -> list[TensorVariable]:
    """The free variables on which these tensors directly depend."""
    reached = set(ancestors(tensors, blockers=model.basic_RVs))
    return [rv for rv in model.free_RVs if rv in reached]


def dependants(model: pm.Model, rvs: Sequence[TensorVariable]) -> list[TensorVariable]:
    """The random variables and potentials whose log density depends on any of ``rvs``."""
    inputs = {rv: rv.owner.inputs for rv in model.basic_RVs} | {t: [t] for t in model.potentials}
    return [term for term, tensors in inputs.items() if set(parents(model, tensors)) & set(rvs)]


def reader(
    model: pm.Model, tensors: list[TensorVariable]
) -> Callable[[PointType], list[np.ndarray]]:
    """A function from a point to the values of these tensors, compiled only if it must be."""
    plain = [rv for rv in tensors if rv in model.free_RVs and model.rvs_to_transforms[rv] is None]
    values = dict(zip(tensors, model.replace_rvs_by_values(tensors), strict=True))
    varying = [x for x in values if x not in plain and parents(model, [x])]
    known = {x: evaluate(value) for x, value in values.items() if x not in plain + varying}
    inputs = [model.rvs_to_values[rv] for rv in parents(model, varying)]
    compiled = varying and pm.compile(
        inputs, [values[x] for x in varying], on_unused_input="ignore"
    )

    def read(point: PointType) -> list[np.ndarray]:
        found = known | {x: point[values[x].name] for x in plain}
        if compiled:
            found |= dict(zip(varying, compiled(*(point[x.name] for x in inputs)), strict=True))
        return [found[x] for x in tensors]

    return read


class Slot:
    """Where a random variable's value stands in a point, and how it is transformed there."""

    def __init__(self, model: pm.Model, rv: TensorVariable) -> None:
        value = model.rvs_to_values[rv]
        self.key, self.dtype = value.name, value.dtype
        self.forward = None
        transform = model.rvs_to_transforms[rv]
        if transform is not None:
            plain = rv.type()
            transformed = transform.forward(plain, *rv.owner.inputs)
            self.forward = pytensor.function([plain], transformed, mode=INTERPRETED)

    def entry(self, value: Any) -> PointType:
        """The part of a point that holds this value."""
        array = np.asarray(value, dtype=self.dtype)
        return {self.key: array if self.forward is None else np.asarray(self.forward(array))}
