"""PyTorch 2, as a picture sees it: tensors by their values, and modules by their users' names."""

from collections.abc import Iterator
from contextlib import contextmanager
from sys import modules
from typing import Any, NamedTuple

from sideeffect.graph.preview import DESCRIBED, preview
from sideeffect.rules import Library
from sideeffect.rules.looks import (
    Change,
    Content,
    Look,
    Setting,
    UnseenError,
    another_state,
    drawn,
    named,
    values_changed,
    was_there,
)


class _Saved(NamedTuple):
    values: Any
    requires_grad: bool
    grad: Any
    """The gradient itself, which the picture goes on to."""


@contextmanager
def _plainly() -> Iterator[Any]:
    """Gives `torch`, with the hooks of subclasses and of modes switched off."""
    torch = modules["torch"]
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.no_grad():
        yield torch


def _live(torch: Any, tensor: Any) -> _Saved:
    base = torch._C.TensorBase
    is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    values = None if is_wrapper else base.detach(tensor)
    if (
        values is None
        or values.layout is not torch.strided
        or values.is_quantized
        or values.is_meta
    ):
        raise UnseenError
    has_grad = base.is_leaf.__get__(tensor) or base.retains_grad.__get__(tensor)
    grad = base.grad.__get__(tensor) if has_grad else None
    return _Saved(values, base.requires_grad.__get__(tensor), grad)


def _save(tensor: object) -> _Saved:
    with _plainly() as torch:
        live = _live(torch, tensor)
        return live._replace(values=live.values.clone(memory_format=torch.contiguous_format))


def _bits(torch: Any, values: Any) -> Any:
    """A row of integers for each value, so that NaN is like NaN."""
    flat = values.resolve_conj().resolve_neg().reshape(-1)
    if flat.stride(0) != 1:
        flat = flat.clone(memory_format=torch.contiguous_format)
    word = {1: torch.uint8, 2: torch.int16, 4: torch.int32}.get(flat.element_size(), torch.int64)
    return flat.view(word).reshape(flat.numel(), -1)


def _text(values: Any) -> str:
    if values is None:
        return "None"
    return f"<tensor {str(values.dtype).removeprefix('torch.')}{list(values.shape)}>"


def _number(values: Any, at: int) -> str:
    value = values.reshape(-1)[at].item()
    return f"{value:.7g}" if type(value) is float else preview(value)


def _value_changes(torch: Any, old: Any, new: Any) -> Iterator[Change]:
    if old.device != new.device:
        yield Change(".device", old.device, new.device, (str(old.device), str(new.device)))
    elif (old.dtype, old.shape) != (new.dtype, new.shape):
        yield Change("", old, new, (_text(old), _text(new)))
    elif old.numel() and not torch.equal(then := _bits(torch, old), now := _bits(torch, new)):
        moved = (then != now).any(1)
        at = int(moved.to(torch.uint8).argmax())
        texts = _number(old, at), _number(new, at)
        if old.dim():
            index = [
                at // stride % size for stride, size in zip(old.stride(), old.shape, strict=True)
            ]
            first = f"{index} {texts[0]} -> {texts[1]}"
            texts = values_changed(int(moved.sum()), old.numel(), "value", first)
        yield Change("", old, new, texts)


def _changes(then: _Saved, now: _Saved) -> list[Change]:
    with _plainly() as torch:
        found = list(_value_changes(torch, then.values, now.values))
        if then.grad is not now.grad:
            found.append(Change(".grad", then.grad, now.grad, (_text(then.grad), _text(now.grad))))
    if then.requires_grad != now.requires_grad:
        found.append(Change(".requires_grad", then.requires_grad, now.requires_grad))
    return found


def _matches(tensor: object, saved: _Saved) -> bool:
    with _plainly() as torch:
        return not _changes(saved, _live(torch, tensor))


def _can_put(tensor: object, saved: _Saved) -> bool:
    """A tensor that an operation in place has drawn into a graph cannot leave it."""
    with _plainly() as torch:
        is_leaf = torch._C.TensorBase.is_leaf.__get__(tensor)
        return bool(is_leaf or _live(torch, tensor).requires_grad == saved.requires_grad)


def _put(tensor: object, saved: _Saved) -> None:
    with _plainly() as torch:
        base, live, values = torch._C.TensorBase, _live(torch, tensor), saved.values
        now = live.values
        if (now.dtype, now.shape, now.device) != (values.dtype, values.shape, values.device):
            base.data.__set__(tensor, values.clone())
        elif any(_value_changes(torch, values, now)):
            with torch.inference_mode(now.is_inference()):
                now.copy_(values)
        if live.requires_grad != saved.requires_grad:
            base.requires_grad.__set__(tensor, saved.requires_grad)
        if live.grad is not saved.grad:
            base.grad.__set__(tensor, saved.grad)


def _size(tensor: object) -> int:
    with _plainly() as torch:
        return int(torch._C.TensorBase.nbytes.__get__(tensor)) + 8000  # and the cost of the calls


def _state(generator: Any) -> bytes:
    with _plainly():
        state = generator.get_state()
        return bytes(modules["ctypes"].string_at(state.data_ptr(), state.numel()))


def _set_state(generator: Any, state: bytes) -> None:
    with _plainly() as torch:
        generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))


def _outline(tensor: Any) -> str:
    torch = modules["torch"]
    with torch._C.DisableTorchFunction():
        base = torch._C.TensorBase
        dtype, shape = base.dtype.__get__(tensor), base.shape.__get__(tensor)
    return f"{str(dtype).removeprefix('torch.')}{list(shape)}"


DESCRIBED["torch._C.TensorBase"] = _outline


def _generator() -> Any:
    return modules["torch"].default_generator


_SWITCHES = {
    "is_grad_enabled": "set_grad_enabled",
    "get_default_dtype": "set_default_dtype",
    "are_deterministic_algorithms_enabled": "use_deterministic_algorithms",
}

LIBRARY = Library(
    looks={
        "torch._C.TensorBase": Look(
            Content(
                _save,
                _changes,
                _put,
                _can_put,
                _matches,
                _size,
                held=lambda saved: [saved.grad],
                step=lambda *_: ".grad",
            )
        ),
        "torch._C.Generator": Look(Content(_state, drawn, _set_state)),
        "torch.nn.modules.module.Module": Look(attribute_dicts="_parameters _buffers _modules"),
        **named("dtype device layout memory_format qscheme Size finfo iinfo", Look(), "torch."),
    },
    settings=(
        Setting(
            lambda: {"torch.get_rng_state()": _state(_generator())},
            str,
            lambda _, state: _set_state(_generator(), state),
            counts=was_there,
            texts=another_state,
            covers=lambda: [getattr(modules.get("torch"), "default_generator", None)],
        ),
        Setting(
            lambda: {name: getattr(modules["torch"], name)() for name in _SWITCHES},
            lambda name: f"torch.{name}()",
            lambda name, value: getattr(modules["torch"], _SWITCHES[name])(value),
            texts=lambda old, new: (str(old), str(new)),
            per_thread=True,
        ),
    ),
)
