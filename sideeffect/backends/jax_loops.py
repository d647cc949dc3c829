"""JAX's control flow, with the state that its functions assign as one more carry or result."""

from collections.abc import Callable
from typing import Any

import jax
from jax import lax

Function = Callable[..., Any]


class Carrier:
    """`state` has the present array for each slot. The callbacks read it and assign to it."""

    def __init__(self, state: list[Any]) -> None:
        self.state = state

    def version_of(self, function: object) -> Function:
        if id(function) not in _VERSIONS:
            raise TypeError("only the loops and branches of `jax.lax` can carry it")
        return getattr(self, _VERSIONS[id(function)])  # type: ignore[no-any-return]

    def _pure(self, function: Function) -> Function:
        """From the state and the arguments to the new state and the result."""

        def run(state: list[Any], /, *args: object, **kwargs: object) -> tuple[list[Any], Any]:
            self.state[:] = state
            result = function(*args, **kwargs)
            return [*self.state], result

        return run

    def _keep(self, pair: tuple[list[Any], Any]) -> Any:
        self.state[:], result = pair
        return result

    def scan(self, f: Function, init: object, *args: Any, **kwargs: Any) -> Any:
        def step(carry: tuple[list[Any], Any], x: object) -> Any:
            state, (value, y) = self._pure(f)(*carry, x)
            return (state, value), y

        carry, ys = lax.scan(step, ([*self.state], init), *args, **kwargs)
        return self._keep(carry), ys

    def map(self, f: Function, xs: object) -> Any:
        return self.scan(lambda _, x: (None, f(x)), None, xs)[1]

    def fori_loop(
        self, lower: object, upper: object, body_fun: Function, init_val: object, **kwargs: Any
    ) -> Any:
        def step(index: object, carry: tuple[list[Any], Any]) -> Any:
            return self._pure(body_fun)(carry[0], index, carry[1])

        return self._keep(lax.fori_loop(lower, upper, step, ([*self.state], init_val), **kwargs))

    def while_loop(self, cond_fun: Function, body_fun: Function, init_val: object) -> Any:
        def goes_on(carry: tuple[list[Any], Any]) -> Any:
            state, result = self._pure(cond_fun)(*carry)
            if any(old is not new for old, new in zip(carry[0], state, strict=True)):
                raise TypeError("the condition of a loop assigns it")
            return result

        start = ([*self.state], init_val)
        return self._keep(lax.while_loop(goes_on, lambda c: self._pure(body_fun)(*c), start))

    def cond(self, pred: object, true_fun: Function, false_fun: Function, *operands: object) -> Any:
        branches = (self._pure(true_fun), self._pure(false_fun))
        return self._keep(lax.cond(pred, *branches, [*self.state], *operands))

    def switch(self, index: object, branches: list[Function], *operands: object) -> Any:
        pure = [self._pure(branch) for branch in branches]
        return self._keep(lax.switch(index, pure, [*self.state], *operands))

    def checkpoint(self, fun: Function, *, policy: Any = None, prevent_cse: bool = True) -> Any:
        pure = jax.checkpoint(self._pure(fun), policy=policy, prevent_cse=prevent_cse)
        return lambda *args, **kwargs: self._keep(pure([*self.state], *args, **kwargs))


_VERSIONS = {
    **{
        id(getattr(lax, name)): name for name in "scan map fori_loop while_loop cond switch".split()
    },
    **dict.fromkeys(map(id, (jax.checkpoint, jax.remat)), "checkpoint"),
}
