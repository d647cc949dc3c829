"""Streams, clocks, the operating system, and all else that reaches outside the process."""

from sideeffect.rules.rule import MODELLED, OBSERVES, VALUE, Result, Table, barrier, pure
from sideeffect.rules.values import STRPTIME
from sideeffect.rules.vocabulary import (
    ADVANCES,
    BUFFER,
    CODECS,
    CONSUME,
    HOLDS,
    IGNORES,
    KEEP,
    MEASURES,
    PEEK,
    VIEWS,
    WRITE,
    alike,
    changes,
    observes,
    value,
)

_ASKS = "readable writable seekable isatty fileno"
_IN_MEMORY = {
    "__new__": HOLDS,
    # Reading moves the position.
    "__init__ read read1 readline readlines write seek truncate close __setstate__": changes(),
    "readinto": changes(WRITE, WRITE),
    "writelines": changes(WRITE, CONSUME),
    "__next__": ADVANCES,
    "__iter__": pure(KEEP),
    f"{_ASKS} getvalue tell flush": MEASURES,
    "__getstate__": VIEWS,
}
_FILE = {_ASKS: observes(KEEP), "*": barrier("uses a file")}
_NETWORK = barrier("uses the network")
_DATABASE = barrier("uses a database")
_PROCESS = barrier("starts, signals, waits for or ends a process")
_FOREIGN = barrier("calls foreign code or touches raw memory")

TABLE: Table = {
    "_io": {"open open_code": barrier("opens a file"), "text_encoding": VALUE},
    "_io.StringIO": _IN_MEMORY,
    "_io.BytesIO": {**_IN_MEMORY, "getbuffer": pure(PEEK)},
    "_io._BytesIOBuffer": BUFFER,
    # Real files inherit these too. They can only predate a capture, so a write to one is refused.
    "_io._IOBase": {
        "__new__": HOLDS,
        "__enter__ __iter__": pure(PEEK),
        "__next__": ADVANCES,
        "close __exit__ __del__": changes(WRITE, rest=KEEP),
        "readline readlines seek tell truncate": changes(),
        "writelines": MODELLED,
        f"{_ASKS} flush _checkClosed _checkReadable _checkSeekable _checkWritable": MEASURES,
    },
    **alike(
        "_RawIOBase _BufferedIOBase _TextIOBase",
        {
            "detach read read1 readall readline write": changes(),
            "readinto readinto1": changes(WRITE, WRITE),
        },
        "_io.",
    ),
    **alike("FileIO BufferedReader BufferedWriter BufferedRandom BufferedRWPair", _FILE, "_io."),
    "_io.TextIOWrapper": _FILE,  # It has models for standard streams and for a new BytesIO.
    "_io.IncrementalNewlineDecoder": {
        "__new__": HOLDS,
        "__init__": changes(WRITE, KEEP, decoder=KEEP),
        "decode reset setstate": changes(),
        "getstate": MEASURES,
    },
    "time": {
        "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns process_time "
        "process_time_ns thread_time thread_time_ns clock_gettime clock_gettime_ns clock_getres "
        "get_clock_info pthread_getcpuclockid asctime ctime gmtime localtime mktime "
        "strftime": OBSERVES,
        "strptime": value(trusts=STRPTIME),
        "sleep": barrier("waits"),
        "clock_settime clock_settime_ns": barrier("sets a clock"),
        "tzset": barrier("changes the process's time zone"),
    },
    "_locale": {
        "getencoding localeconv nl_langinfo strcoll strxfrm gettext dgettext dcgettext": OBSERVES,
        "*": barrier("changes the process's locale"),  # `setlocale` has a chooser.
    },
    "posix": {
        "fspath": pure(),
        "_path_normpath _path_splitroot_ex major minor makedev strerror waitstatus_to_exitcode "
        "WCOREDUMP WEXITSTATUS WIFCONTINUED WIFEXITED WIFSIGNALED WIFSTOPPED WSTOPSIG "
        "WTERMSIG": VALUE,
        "stat lstat fstat statvfs fstatvfs access listdir readlink getcwd getcwdb getpid getppid "
        "getuid geteuid getgid getegid getgroups getpgid getpgrp getsid getlogin getloadavg "
        "cpu_count sched_getaffinity sysconf confstr pathconf fpathconf uname times isatty ttyname "
        "get_terminal_size get_blocking get_inheritable device_encoding urandom "
        "getrandom": observes(trusts=CODECS),
        "scandir": MODELLED,
        "open pipe pipe2 dup dup2 openpty memfd_create": barrier("opens a file"),
        "read readv readinto pread preadv write writev pwrite pwritev lseek close closerange fsync "
        "fdatasync ftruncate sendfile": barrier("uses a file"),
        "mkdir rmdir remove unlink rename replace link symlink chmod fchmod chown fchown lchown "
        "utime truncate mkfifo mknod": barrier("changes the file system"),
        "system fork forkpty execv execve posix_spawn posix_spawnp kill killpg wait wait3 wait4 "
        "waitid waitpid abort _exit": _PROCESS,
        "putenv unsetenv": barrier("changes the process's environment"),
        "chdir fchdir chroot": barrier("changes the process's working directory"),
        "*": barrier("calls the operating system"),
    },
    "posix.DirEntry": {
        "inode is_dir is_file is_junction is_symlink stat": observes(KEEP),
        "__fspath__": IGNORES,
    },
    "posix.ScandirIterator": {
        "__iter__ __enter__": pure(KEEP),
        "__next__": ADVANCES,
        "*": barrier("closes a directory that the caller opened"),
    },
    "pwd": {"getpwall getpwnam getpwuid": OBSERVES},
    "grp": {"getgrall getgrgid getgrnam": OBSERVES},
    "_socket": {
        "htonl htons ntohl ntohs inet_aton inet_ntoa inet_ntop inet_pton": VALUE,
        "gethostname getdefaulttimeout": OBSERVES,
        "*": _NETWORK,
    },
    **alike("_socket.socket _ssl _ssl._SSLContext _ssl._SSLSocket", {"*": _NETWORK}),
    **alike("select select.poll select.epoll", {"*": barrier("waits for files or sockets")}),
    **alike("_sqlite3 sqlite3.Connection sqlite3.Cursor sqlite3.Blob _dbm _gdbm", {"*": _DATABASE}),
    "sqlite3.Row": {
        "__new__": HOLDS,
        "__getitem__": pure(PEEK),
        "__len__ keys": MEASURES,
        "__iter__": VIEWS,
    },
    "_posixsubprocess": {"*": _PROCESS},
    **alike(
        "_multiprocessing _multiprocessing.SemLock _posixshmem",
        {"*": barrier("shares state with other processes")},
    ),
    **alike("fcntl termios mmap.mmap", {"*": barrier("uses a file")}),
    **alike("_ctypes _ctypes.CFuncPtr", {"* __call__": _FOREIGN}),
    "_signal": {
        "getsignal strsignal valid_signals": observes(result=Result.ANY),
        "*": barrier("sends or handles signals"),
    },
    "atexit": {"*": barrier("changes what runs when the process ends")},
}
