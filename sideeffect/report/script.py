"""The preview of a whole script: what it would print, and what it would leave changed."""

import sys
from collections.abc import Iterator
from itertools import groupby
from traceback import format_exception

from sideeffect.graph.nodes import Op, Trait, Write
from sideeffect.graph.preview import printable
from sideeffect.record.effects import Effect, file_change_of, is_effect, write_of
from sideeffect.report.summary import Summary, counted, is_import
from sideeffect.report.text import Line, diff_lines, grid, visible
from sideeffect.view import View

_MOST_UNFOLDED = 40


def outlasts_process(effect: Effect) -> bool:
    """What a script changes in memory ends with it."""
    return bool(file_change_of(effect)) or is_import(effect) or write_of(effect).op is Op.OUTPUT


def ending(error: BaseException | None) -> tuple[int, str]:
    """The exit status of a script that ends so, and what Python then writes to standard error."""
    if not isinstance(error, SystemExit):
        return (0, "") if error is None else (1, "".join(format_exception(error)))
    if error.code is None or isinstance(error.code, int):
        return error.code or 0, ""
    return 1, f"{error.code}\n"


def _printed(write: Write) -> str | None:
    """The text that a write sends to a standard stream."""
    if write.op is not Op.OUTPUT or len(write.inputs) != 3 or write.via is not None:
        return None
    function, stream, text = (node.value for node in write.inputs)
    if getattr(function, "__name__", "") != "write" or stream is not write.owner.value:
        return None
    return text.decode(errors="backslashreplace") if type(text) is bytes else text


def _pieces(view: View) -> Iterator[tuple[str, str]]:
    """All output in order, each piece with its heading.

    A log record or a warning is listed after the unlisted writes that print it, if it has any.
    """
    effects = {write_of(effect): effect for effect in view.effects}
    errors = (sys.stderr, getattr(sys.stderr, "buffer", sys.stderr))
    is_printed = False
    for write in view.writes:
        if (text := _printed(write)) is not None:
            is_error = any(write.owner.value is stream for stream in errors)
            yield "Would print" + " to standard error" * is_error, text
            is_printed = not is_effect(write)
        elif write.op is Op.OUTPUT and write in effects:
            if (
                not (is_printed and write.traits & Trait.DONE)
                and write.owner.value is not sys.stdin
            ):
                yield "Would also do", f"{effects[write]}\n"
            is_printed = False
    if view.raised and isinstance(view.value, BaseException):
        yield "Would print to standard error", ending(view.value)[1]


def output_lines(view: View) -> list[Line]:
    lines: list[Line] = []
    for heading, pieces in groupby(_pieces(view), lambda piece: piece[0]):
        if text := "".join(text for _, text in pieces):
            lines.append([(f"{heading}:", "title")])
            texts = text.removesuffix("\n").split("\n")
            lines += [[("    " + visible(each.removesuffix("\r")), "")] for each in texts]
    return [*lines, []] if lines else []


def change_lines(view: View, fold: bool, width: int, diff: bool) -> list[Line]:
    files = list(filter(file_change_of, view.effects))
    if not files:
        return [[("Would change no file.", "title")]]
    rows = grid(
        Summary(view), list(enumerate(files, 1)), fold and len(files) > _MOST_UNFOLDED, width
    )
    title = f"Would change {counted(len({effect.target for effect in files}), 'path')}:"
    return [[(title, "title")], *rows, *(diff_lines(files) if diff else ())]


def verdict_lines(view: View, is_last: bool) -> list[Line]:
    """`is_last` says that no question follows."""
    lines: list[Line] = [[]]
    names = [str(effect.new[0]) for effect in view.effects if is_import(effect)]
    if imported := [name for name in names if name.split(".")[0] not in sys.stdlib_module_names]:
        lines.append([(printable(f"Imported for real: {', '.join(imported)}"), "faint")])
    error = view.value if view.raised and isinstance(view.value, BaseException) else None
    if status := ending(error)[0]:
        lines.append([(f"The script would exit with status {status}.", "raised")])
    if is_last:
        lines.append([("This was a dry run. Put --commit before the script to carry it out.", "")])
    return lines
