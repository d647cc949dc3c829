"""A commit is refused if a field that only C code read has changed, and not for other changes."""

import abc
import io
import types

import pytest

import sideeffect

SET_UP = """
class Base(abc.ABC): pass
class Root: pass
class Thing(Root): pass
class Other(Root): pass
class Slotted: __slots__ = ()
class Twin: __slots__ = ()
def function(): pass
thing, slotted, stream = Thing(), Slotted(), io.BytesIO()
error, failure, syntax = ValueError("old"), OSError(2, "gone", "a"), SyntaxError("bad")
"""
ARRAYS = "import numpy as np; a = np.arange(4); view = a[:]"
FIELDS = [
    ("Base.__subclasses__()", "class New(Base): pass"),
    ("isinstance(thing, Base)", "Base.register(Thing)"),
    ("issubclass(Thing, Base)", "Base.register(Root)"),
    ("issubclass(Thing, Other)", "Thing.__bases__ = (Other,)"),
    ("Thing.__bases__", "Thing.__bases__ = (Other,)"),
    ("Thing.__mro__", "Thing.__bases__ = (Other,)"),
    ("Thing.mro()", "Thing.__bases__ = (Other,)"),
    ("Thing.__name__", "Thing.__name__ = 'New'"),
    ("Thing.__doc__", "Thing.__doc__ = 'New'"),
    ("Thing.__module__", "Thing.__module__ = 'new'"),
    ("repr(Thing)", "Thing.__qualname__ = 'New'"),
    ("repr(thing)", "Thing.__qualname__ = 'New'"),
    ("repr(function)", "function.__qualname__ = 'new'"),
    ("dir(thing)", "Root.new = 1"),
    ("list(vars(Thing))", "Thing.new = 1"),
    ("type(thing)", "thing.__class__ = Other"),
    ("isinstance(slotted, Slotted)", "slotted.__class__ = Twin"),
    ("str([slotted])", "slotted.__class__ = Twin"),
    ("callable(thing)", "Root.__call__ = print"),
    ("str([thing])", "Thing.__repr__ = lambda _: 'new'"),
    ("[thing] == [slotted]", "Root.__eq__ = lambda *_: True"),
    ("any([thing])", "Root.__bool__ = lambda _: False"),
    ("str(error)", "error.args = ('new',)"),
    ("f'{[error]}'", "error.args = ()"),
    ("str(failure)", "failure.filename = 'b'"),
    ("str(syntax)", "syntax.msg = 'worse'"),
    ("stream.closed", "stream.close()"),
]
LAYOUTS = [
    ("a.shape", "a.resize((2, 2), refcheck=False)"),
    ("a.ndim", "a.resize((2, 2), refcheck=False)"),
    ("len(a)", "a.resize((2, 2), refcheck=False)"),
    ("a.tolist()", "a.resize((2, 2), refcheck=False)"),
    ("(view + 1).tolist()", "view.resize((2, 2))"),
    ("np.concatenate([view]).tolist()", "view.resize((2, 2))"),
    ("view.T.tolist()", "view.resize((2, 2))"),
    ("view.flags.writeable", "view.setflags(write=False)"),
]


@pytest.mark.parametrize(("read", "change"), FIELDS + LAYOUTS)
def test_a_change_to_what_c_code_read(read, change):
    space = vars(types.ModuleType("program")) | {"abc": abc, "io": io}
    exec(SET_UP, space)
    if (read, change) in LAYOUTS:
        pytest.importorskip("numpy")
        exec(ARRAYS, space)
    call = eval(f"lambda: {read}", space)
    before, early, late = call(), sideeffect.capture(call), sideeffect.capture(call)
    exec("Base.register(Twin); Twin.new = 1; error.__cause__ = failure", space)
    assert early.commit() == before
    exec(change, space)
    assert call() != before
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        late.commit()
