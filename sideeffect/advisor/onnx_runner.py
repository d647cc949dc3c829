"""Runs a policy with ONNX Runtime, which the extra `model` installs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from sideeffect.advisor.development import DEFAULT
from sideeffect.advisor.protocol import FEATURES
from sideeffect.advisor.specs import FormatError, Tensor, TensorSpec, read_output_spec

_INPUTS = [
    *(TensorSpec(name, "int64_t") for name in (*FEATURES, DEFAULT)),
    # Models that are saved during reinforcement learning also take these. They are given zero.
    TensorSpec("discount", "float"),
    TensorSpec("reward", "float"),
    TensorSpec("step_type", "int32_t"),
]
_DTYPES = {"int64_t": "int64", "int32_t": "int32", "float": "float32"}


class ModelError(ValueError):
    """A model cannot be loaded, or does not fit the features or its output spec."""


class _NodeArg(Protocol):
    """ONNX Runtime's description of an input or an output. An open dimension is no `int`."""

    name: str
    type: str
    shape: list[int | str | None]


def _check_fit(role: str, node: _NodeArg, spec: TensorSpec) -> None:
    """Raise ModelError unless the spec fits. An open dimension fits any size."""
    if node.type != f"tensor({spec.type.removesuffix('_t')})":
        raise ModelError(f"the {role} {node.name!r} has type {node.type}, not {spec.type}")
    if len(node.shape) != len(spec.shape) or any(
        isinstance(have, int) and have != want
        for have, want in zip(node.shape, spec.shape, strict=True)
    ):
        raise ModelError(f"the {role} {node.name!r} has shape {node.shape}, not {[*spec.shape]}")


class OnnxRunner:
    """A `ModelRunner` for an ONNX file, or for a folder that holds `model.onnx`.

    Its inputs are any of the features, each named with `prefix`. Its outputs are listed in
    `output_spec`, by default the `output_spec.json` beside it. All is checked here, by one run.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        output_spec: str | os.PathLike[str] | None = None,
        prefix: str = "action_",
    ) -> None:
        file = Path(path, "model.onnx") if os.path.isdir(path) else Path(path)
        if not file.is_file():
            raise ModelError(f"there is no model file at {file}")
        try:
            outputs = read_output_spec(output_spec or file.with_name("output_spec.json"))
        except FormatError as error:
            raise ModelError(str(error)) from None
        self._specs = [replace(spec, name=name) for name, spec in outputs.items()]
        self.extra_outputs = self._specs[1:]
        try:
            self._load(file)
            self._inputs = self._match_inputs(prefix)
            self._outputs = [self._match_output(spec) for spec in outputs.values()]
            if self._specs[0].type == "float" or self._specs[0].element_count != 1:
                raise ModelError(f"the decision {self._outputs[0]!r} must be one integer")
            self.run({})
        except ModelError as error:
            raise ModelError(f"{file}: {error}") from error.__cause__

    def run(self, features: Mapping[str, int]) -> tuple[bool, Sequence[Tensor]]:
        feed = {
            name: self._array([features.get(spec.name, 0)], _DTYPES[spec.type])
            for name, spec in self._inputs.items()
        }
        try:
            results = self._session.run(self._outputs, feed)
        except Exception as error:  # ONNX Runtime's errors have no base class of their own
            raise ModelError(f"the model fails on {dict(features) or 'zeros'}: {error}") from error
        for name, spec, result in zip(self._outputs, self._specs, results, strict=True):
            if result.shape != spec.shape:
                raise ModelError(
                    f"the output {name!r} has shape {[*result.shape]}, not {[*spec.shape]}"
                )
        decision, *extras = (result.ravel().tolist() for result in results)
        return bool(decision[0]), extras

    def _load(self, file: Path) -> None:
        try:
            import numpy
            import onnxruntime
        except ImportError as error:
            raise ImportError(
                f"running a model needs {error.name}: install the extra 'model', "
                "as in pip install '.[model]'"
            ) from error
        self._array = numpy.array
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(
                os.fspath(file), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:
            raise ModelError(f"not a model that ONNX Runtime can load: {error}") from error

    def _match_inputs(self, prefix: str) -> dict[str, TensorSpec]:
        known = {prefix + spec.name: spec for spec in _INPUTS}
        for node in (nodes := self._session.get_inputs()):
            if node.name not in known:
                raise ModelError(f"the input {node.name!r} is none of {', '.join(known)}")
            _check_fit("input", node, known[node.name])
        return {node.name: known[node.name] for node in nodes}

    def _match_output(self, spec: TensorSpec) -> str:
        """ONNX has no ports. Converters from TensorFlow put the port in the name."""
        nodes = {node.name: node for node in self._session.get_outputs()}
        name = f"{spec.name}:{spec.port}"
        if name not in nodes and spec.port == 0:
            name = spec.name
        if name not in nodes:
            raise ModelError(f"there is no output {name!r}, only {', '.join(nodes)}")
        _check_fit("output", nodes[name], spec)
        return name
