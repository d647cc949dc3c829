import io
import logging
import logging.handlers
import sys

import pytest
from library_checks import agrees

import sideeffect


class Keeper(logging.Handler):
    def __init__(self):
        super().__init__()
        self.records = []

    def emit(self, record):
        self.records.append(record)


def logger_with(*handlers):
    logger = logging.Logger("ledger", logging.INFO)
    for handler in handlers:
        logger.addHandler(handler)
    return logger


def work(log, items):
    items.append(1)
    log.debug("hidden")
    log.info("items %s", items)
    items.append(2)


def test_a_record_is_one_effect_and_reaches_each_handler_once():
    keeper, stream = Keeper(), io.StringIO()
    capture = sideeffect.capture(work, logger_with(keeper, logging.StreamHandler(stream)), [])
    assert [(effect.kind, str(effect)) for effect in capture.effects] == [
        ("call", "items.append(1)"),
        ("output", "log: 'items [1]'"),
        ("call", "items.append(2)"),
    ]
    assert (keeper.records, stream.getvalue()) == ([], "")
    capture.commit()
    [record] = keeper.records
    assert (record.getMessage(), record.funcName) == ("items [1]", "work")
    assert (record.pathname, record.lineno) == (__file__, work.__code__.co_firstlineno + 3)
    assert stream.getvalue() == "items [1]\n"


def test_other_records_make_no_commit_stale():
    keeper = Keeper()
    log = logger_with(keeper)
    capture = sideeffect.capture(work, log, [])
    log.warning("between")
    capture.commit()
    assert [record.getMessage() for record in keeper.records] == ["between", "items [1]"]


def test_the_call_can_read_what_it_logged():
    def make():
        stream = io.StringIO()
        return logger_with(logging.StreamHandler(stream)), stream

    def fn(log, stream):
        try:
            {}["key"]
        except KeyError:
            log.exception("failed")
        return stream.getvalue()

    assert agrees(fn, make) == ["log: 'failed'"]


@pytest.mark.parametrize(
    "make",
    [
        logging.FileHandler,
        lambda path: logging.FileHandler(path, delay=True),
        lambda path: logging.handlers.RotatingFileHandler(path, maxBytes=1000),
    ],
)
def test_a_file_is_written_at_the_commit(make, tmp_path):
    path = tmp_path / "log"
    handler = make(path)
    capture = sideeffect.capture(work, logger_with(handler), [])
    assert not path.exists() or path.read_text() == ""
    capture.commit()
    handler.close()
    assert path.read_text() == "items [1]\n"


def test_a_handler_made_in_the_call():
    def fn(log):
        handler = logging.StreamHandler(sys.stdout)
        handler.setFormatter(logging.Formatter("{levelname} {message}", style="{"))
        log.addHandler(handler)
        print("before")
        log.error("%d%%", 5)
        log.removeHandler(handler)
        handler.close()

    agrees(fn, lambda: (logger_with(),), lambda log: log.handlers)


def test_the_last_resort_and_caplog(capsys, caplog):
    capture = sideeffect.capture(lambda: logger_with().warning("alone"))
    assert capsys.readouterr().err == ""
    capture.commit()
    assert capsys.readouterr().err == "alone\n"
    capture = sideeffect.capture(lambda: logging.getLogger("new.name").error("%s", [1]))
    assert (len(capture.effects), caplog.messages) == (1, [])
    capture.commit()
    assert caplog.messages == ["[1]"]


def test_a_new_handler_is_committed_after_an_older_one_has_died():
    older = logging.NullHandler()
    capture = sideeffect.capture(logging.NullHandler)
    del older
    handler = capture.commit()
    assert logging._handlerList[-1]() is handler


def test_a_new_handler_is_listed_at_once_for_a_call_that_looks():
    capture = sideeffect.capture(lambda: logging.NullHandler() is logging._handlerList[-1]())
    assert capture.result is True
