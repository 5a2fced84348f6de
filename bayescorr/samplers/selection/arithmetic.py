"""Whether a part of a user's model is plain arithmetic on some of its variables.

A few trial values show whether such a function is linear. They could not show it for any other,
which may have a bend or a ceiling far from all of them.
"""

from collections.abc import Sequence
from typing import Any

import pymc as pm
from pytensor import scalar
from pytensor.compile.ops import TypeCastingOp
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorVariable, basic, elemwise, math, subtensor
from pytensor.tensor.einsum import Einsum
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape

ARITHMETIC = (
    *(scalar.Add, scalar.Sub, scalar.Neg, scalar.Mul, scalar.TrueDiv, math.Dot, Einsum),
    *(scalar.Identity, scalar.Second, scalar.Switch, scalar.Cast, TypeCastingOp),
    *(elemwise.DimShuffle, Reshape, SpecifyShape),
    *(basic.Alloc, basic.Join, basic.MakeVector),
    *(subtensor.Subtensor, subtensor.AdvancedSubtensor),
    *(subtensor.IncSubtensor, subtensor.AdvancedIncSubtensor),
)


def is_arithmetic(
    model: pm.Model, tensor: TensorVariable, variables: Sequence[TensorVariable], *others: type
) -> bool:
    """Whether the variables are only combined, indexed and reshaped, or passed to these others."""
    reached: set[Any] = set(variables)
    for node in toposort([tensor], blockers=model.basic_RVs):
        if reached & set(node.inputs) and not isinstance(node.op, Shape | Shape_i):
            core = getattr(node.op, "core_op", node.op)
            if not isinstance(getattr(core, "scalar_op", core), (*ARITHMETIC, *others)):
                return False
            reached |= set(node.outputs)
    return all(x.dtype == "float64" for x in reached)
