"""`socket`, `ssl` and `select`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import OBSERVES, VALUE, Table, barrier
from sideeffect.rules.vocabulary import WRITE, alike, changes

_NETWORK = barrier("uses the network")


_RULES: Table = {
    "_socket": {
        "htonl htons ntohl ntohs inet_aton inet_ntoa inet_ntop inet_pton": VALUE,
        "gethostname getdefaulttimeout": OBSERVES,
        "*": _NETWORK,
    },
    **alike("_socket.socket _ssl _ssl._SSLContext _ssl._SSLSocket", {"*": _NETWORK}),
    **alike("select select.poll select.epoll", {"*": barrier("waits for files or sockets")}),
}

_STATIC = Static(
    rules={"socket": {"_intenum_converter": VALUE}},  # Its enums have no source.
    acts_outside=dict.fromkeys(_RULES, "*"),
    common_methods={
        "makefile recv recvfrom sendall sendto setblocking setsockopt settimeout": changes(),
        "recv_into recvfrom_into": changes(WRITE, WRITE, buffer=WRITE),
        "getpeername getsockname getsockopt gettimeout": OBSERVES,
    },
)

LIBRARY = Library(
    rules=_RULES,
    static=_STATIC,
    deferrable={"_socket.socket": "sendall sendto"},
    for_result={
        "_socket": "getaddrinfo gethostbyname gethostbyname_ex gethostbyaddr socketpair dup",
        "_socket.socket": "_accept recv recv_into recvfrom recvfrom_into recvmsg getsockname",
        "_ssl._SSLSocket": "read",
        "select": "select poll",
    },
)
