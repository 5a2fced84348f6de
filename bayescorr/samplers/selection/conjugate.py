"""The variables of a user's model that are easy to draw given its matrix, found by their graph.

NUTS would spend most of its time on them, in inverting the same matrix at every leapfrog step.
"""

from weakref import WeakKeyDictionary

import pymc as pm
from pytensor.tensor import TensorVariable

from bayescorr.distributions.assignment import MODELS_WITH_A_PRIOR, assignment_of, role_of
from bayescorr.distributions.sparse_precision import SparsePrecisionRV
from bayescorr.samplers.base import dependants
from bayescorr.samplers.selection.coefficients import Coefficients
from bayescorr.samplers.selection.observed_rows import observed_rows
from bayescorr.samplers.selection.rows import normal_rows

# For each model, what it held when it was last searched, and what was found.
_searched: WeakKeyDictionary[pm.Model, tuple[list[object], set[TensorVariable]]]
_searched = WeakKeyDictionary()


def is_drawn_with_a_matrix(variable: TensorVariable) -> bool:
    """Whether a bare ``pm.sample()`` should leave an ordinary variable to ``SelectionStep``."""
    for model in list(MODELS_WITH_A_PRIOR):
        if variable in model.free_RVs:
            # pm.set_data replaces an array, so the arrays need not be read.
            data = [x.get_value(borrow=True) for x in model.data_vars if hasattr(x, "get_value")]
            contents = [*model.named_vars.values(), *data]
            before, found = _searched.get(model, ([], set()))
            if list(map(id, before)) != list(map(id, contents)):
                found = conjugate_variables(model)
                _searched[model] = contents, found
            return variable in found
    return False


def conjugate_variables(model: pm.Model) -> set[TensorVariable]:
    """The coefficients and the latent rows that the step can draw, under any of the priors."""
    found: set[TensorVariable] = set()
    for matrix in (rv for rv in model.free_RVs if isinstance(rv.owner.op, SparsePrecisionRV)):
        terms = [x for x in dependants(model, [matrix]) if role_of(x) != "loadings"]
        rows = [normal_rows(model, term, matrix) for term in terms]
        if "parts" in assignment_of(matrix) or not all(rows):
            continue
        for part in filter(None, rows):
            if "table" in assignment_of(part.term):
                continue
            means = Coefficients.of(model, part)
            if means:
                found.update(means.variables)
            if observed_rows(model, part):
                found.add(part.term)
    return found
