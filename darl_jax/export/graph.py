"""Translates a traced JAX function into an ONNX graph, so that the network is written only once."""

import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 17, 8
ELEMENTWISE = {name.lower(): name for name in ("Add", "Sub", "Mul", "Div", "Max", "Min", "Neg", "Exp")}
REARRANGING = {
    *("broadcast_in_dim", "concatenate", "convert_element_type", "gather", "reshape", "slice", "squeeze"),
    *("stack", "stop_gradient", "transpose", "unstack"),
}
type Value = Any  # a tensor's name, or an array that is known before the graph runs


def to_onnx(function: Callable, inputs: Mapping[str, tuple[int, ...]], outputs: Sequence[str]) -> onnx.ModelProto:
    """`inputs` gives the name and shape of each of the function's float32 arguments."""
    traced = jax.make_jaxpr(function)(*(np.zeros(shape, np.float32) for shape in inputs.values()))
    graph = _Graph()
    for value, name in zip(graph.call(traced, list(inputs)), outputs, strict=True):
        graph.nodes.append(helper.make_node("Identity", [value], [name]))
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in side]
        for side in (inputs.items(), zip(outputs, [aval.shape for aval in traced.out_avals], strict=True))
    ]
    return helper.make_model(
        helper.make_graph(graph.nodes, "policy", ports[0], ports[1], graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="darl_jax",
    )


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def call(self, closed: ClosedJaxpr, arguments: Sequence[Value]) -> list[Value]:
        jaxpr = closed.jaxpr
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *arguments], strict=True))

        def read(atoms: Sequence[Any]) -> list[Value]:
            return [
                np.asarray(a.val, getattr(a.aval, "dtype", None)) if isinstance(a, Literal) else values[a]
                for a in atoms
            ]

        for equation in jaxpr.eqns:
            values.update(zip(equation.outvars, self._apply(equation, read(equation.invars)), strict=True))
        return read(jaxpr.outvars)

    def _apply(self, equation: JaxprEqn, operands: list[Value]) -> list[Value]:
        name, params = equation.primitive.name, equation.params
        if inner := params.get("jaxpr") or params.get("call_jaxpr"):
            return self.call(inner, operands)
        if not any(isinstance(operand, str) for operand in operands):
            return jax.tree.leaves(equation.primitive.bind(*operands, **params))
        if name in REARRANGING:
            return self._rearrange(equation, operands)
        if name in ELEMENTWISE:
            return [self._node(ELEMENTWISE[name], *operands)]
        if name == "reduce_max":
            return [self._node("ReduceMax", *operands, axes=params["axes"], keepdims=0)]
        if name == "reduce_sum":
            return [self._node("ReduceSum", *operands, np.array(params["axes"], np.int64), keepdims=0)]
        if name == "dot_general":
            return [self._node("Einsum", *operands, equation=_einsum(equation))]
        raise NotImplementedError(f"no ONNX form of {name}")

    def _rearrange(self, equation: JaxprEqn, operands: list[Value]) -> list[str]:
        """Running the operation on the entries' positions shows which entry goes where."""
        probes, flat, used = [], [], 0
        for operand, variable in zip(operands, equation.invars, strict=True):
            aval: Any = variable.aval
            if aval.dtype == np.float32:
                flat.append(self._node("Reshape", operand, np.array([-1], np.int64)))
                operand, used = (
                    np.arange(used, used + aval.size, dtype=np.float32).reshape(aval.shape),
                    used + aval.size,
                )
            probes.append(operand)
        entries = self._node("Concat", *flat, axis=0)
        results = jax.tree.leaves(equation.primitive.bind(*probes, **equation.params))
        return [self._node("Gather", entries, np.asarray(positions, np.int32)) for positions in results]

    def _node(self, operator: str, *operands: Value, **attributes: Any) -> str:
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        self.nodes.append(helper.make_node(operator, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, value: Value) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name


def _einsum(equation: JaxprEqn) -> str:
    letters = iter(string.ascii_lowercase)
    avals: list[Any] = [variable.aval for variable in equation.invars]
    left, right = ([next(letters) for _ in aval.shape] for aval in avals)
    summed, batched = equation.params["dimension_numbers"]
    for ours, theirs in [*zip(*summed, strict=True), *zip(*batched, strict=True)]:
        right[theirs] = left[ours]
    free = [letter for letter in left + right if (letter in left) != (letter in right)]
    return f"{''.join(left)},{''.join(right)}->{''.join([left[axis] for axis in batched[0]] + free)}"
