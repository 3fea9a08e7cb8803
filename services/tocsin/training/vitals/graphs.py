"""Writing ONNX graphs by hand, for models that join several fitted parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

OPSET, IR_VERSION = 18, 9


class Builder:
    """Values are known by their names. A number or an array in the place of one becomes a constant."""

    INPUT = "features"

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        name = f"v{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, list(map(self._name, inputs)), [name], **attributes))
        return name

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return str(self._constants[-1].name)

    def columns(self, value: str, chosen: Sequence[int]) -> str:
        """Neighbouring columns are copied together, which is far faster than gathering each."""
        runs = np.split(np.array(chosen), np.flatnonzero(np.diff(chosen) != 1) + 1)
        return self("Concat", *(self("Slice", value, run[:1], run[-1:] + 1, [1]) for run in runs), axis=1)

    def finish(self, probabilities: str, inputs: int, outputs: int) -> bytes:
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [probabilities], ["probabilities"])],
            "tocsin",
            [helper.make_tensor_value_info(self.INPUT, TensorProto.FLOAT, [None, inputs])],
            [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [None, outputs])],
            self._constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
        content: bytes = model.SerializeToString()
        return content
