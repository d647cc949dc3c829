"""The kinds of effect."""

from enum import StrEnum, auto


class Kind(StrEnum):
    """What an effect does to its target."""

    SET_ATTR = auto()
    DEL_ATTR = auto()
    SET_GLOBAL = auto()
    DEL_GLOBAL = auto()
    SET_CELL = auto()
    DEL_CELL = auto()
    SET_ITEM = auto()
    DEL_ITEM = auto()
    CALL = auto()
    OUTPUT = auto()
    CREATE_FILE = auto()
    WRITE_FILE = auto()
    DEL_FILE = auto()
    MOVE_FILE = auto()
    LINK_FILE = auto()
    CREATE_DIR = auto()
    DEL_DIR = auto()
    SET_METADATA = auto()
    CHANGE = auto()
    """A change inside an object that no store describes. Only a comparison finds one."""
    START = auto()
    """A process or a connection that a real call started, or a thread that it left running."""
