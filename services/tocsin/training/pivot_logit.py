"""Fitting a pivot logit from the answers of its shards, and its ONNX graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from scipy.optimize import Bounds, minimize

from tocsin.engine.bundles import Graph, Matrix
from tocsin.engine.models import Model
from tocsin.methods.pivot_logit import REACH, SUREST, Design, Floats, Parameters, Shard, Summary, flat
from tocsin.training.bundling import describe
from tocsin.training.examples import BALANCES

METHOD = "pivot-logit"
MAX_ROUNDS = 1000
OPSET, IR_VERSION = 17, 8

Ask = Callable[[Floats], Floats]
"""Puts a question to every shard, and gives the sum of their answers."""


def fit(design: Design, ask: Ask) -> Parameters:
    """No regression shares a coefficient with another, so the least total loss is the least of each."""
    start = Parameters.initial(design, Summary.of(design, ask(np.empty(0))))
    shape, free = start.coefficients.shape, np.column_stack([design.used, np.ones(len(design.used))]).ravel()
    penalties = design.penalty * np.column_stack([design.used, np.zeros(len(design.used))]).ravel()

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        answer = ask(flat(start._replace(coefficients=coefficients)))
        return answer[0] + penalties @ coefficients**2 / 2, free * answer[1:] + penalties * coefficients

    options = {"maxfun": MAX_ROUNDS, "maxcor": 60, "ftol": 1e-12, "gtol": 1e-6}
    signs = np.tile(np.append(np.zeros(shape[1] - 1) if design.signs is None else design.signs, 0), shape[0])
    bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
    found = minimize(loss, start.coefficients.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return start._replace(coefficients=found.x.reshape(shape))


def fit_pooled(design: Design, matrix: Matrix, labels: Any) -> Parameters:
    return fit(design, Shard(design, matrix, labels).answer)


def to_onnx(design: Design, parameters: Parameters) -> bytes:
    """All regressions in one graph, after a column of zeros for the pivot."""
    padded = np.vstack([np.zeros_like(parameters.coefficients[:1]), parameters.coefficients])
    constants: dict[str, Any] = {
        "centre": parameters.centre,
        "scale": parameters.scale,
        "coefficients": padded[:, :-1].T,
        "intercepts": padded[:, -1],
        "zero": 0,
        "least": -REACH,
        "most": REACH,
        "least_logit": -SUREST,
        "most_logit": SUREST,
    }
    steps = [
        ("Asinh", ["features"], "logarithms"),
        ("Where", ["logged", "logarithms", "features"], "values"),
        ("Sub", ["values", "centre"], "centred"),
        ("Div", ["centred", "scale"], "scaled"),
        ("IsNaN", ["scaled"], "missing"),
        ("Where", ["missing", "zero", "scaled"], "filled"),
        ("Clip", ["filled", "least", "most"], "standard"),
        ("Gemm", ["standard", "coefficients", "intercepts"], "logits"),
        ("Clip", ["logits", "least_logit", "most_logit"], "bounded"),
        ("Softmax", ["bounded"], "probabilities"),
    ]
    graph = helper.make_graph(
        [helper.make_node(operator, inputs, [output]) for operator, inputs, output in steps],
        "tocsin",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, len(design.logged)])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [None, len(padded)])],
        [
            numpy_helper.from_array(design.logged, "logged"),
            *(numpy_helper.from_array(np.array(value, np.float32), name) for name, value in constants.items()),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    return bytes(model.SerializeToString())


def from_onnx(content: bytes) -> Parameters:
    """Of a graph that `to_onnx` made. It does not hold the weights of the classes."""
    held = {one.name: numpy_helper.to_array(one) for one in onnx.load_from_string(content).graph.initializer}
    coefficients = np.column_stack([held["coefficients"].T, held["intercepts"]])[1:].astype(float)
    return Parameters(held["centre"].astype(float), held["scale"].astype(float), np.empty((0, 2)), coefficients)


def to_graph(design: Design, parameters: Parameters) -> Graph:
    return Graph(to_onnx(design, parameters))


def manifest_of(model: Model, design: Design, graph: Graph, benign: Matrix) -> dict[str, Any]:
    """All but the thresholds."""
    balance = next(name for name, power in BALANCES.items() if power == design.balance)
    named = {"name": model.name, "method": METHOD, "balance": balance, "classes": list(model.classes)}
    return named | {"features": list(model.trainable)} | describe(graph, model.trainable, benign)
