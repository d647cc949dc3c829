import configparser
import heapq
import shutil
import socket
import threading
from collections.abc import Iterator, MutableMapping


@MutableMapping.register
class Shelf:
    def __setitem__(self, key, value):
        print(key)


class Depot:
    def __init__(self, ready: threading.Condition):
        self.items = []
        self.ready = ready

    def stock(self):
        return self.items

    def load(self, path):
        with open(path) as file:
            self.items.append(file.read())

    def announce(self):
        with self.ready:
            self.ready.notify()


def total(prices):
    return sum(prices)


def push(items):
    items.append(1)


def put(table):
    table["key"] = 1


def wipe(folder):
    shutil.rmtree(folder)


def ping(address):
    socket.create_connection(address).close()


def section(parser: configparser.ConfigParser):
    return parser["main"]


def rename(name):
    threading.current_thread().name = name


def restock(depot, log):
    log.append(depot.audit_trail())


def packed(numbers: Iterator[int]):
    return bytes(numbers)


def smallest(seen: list):
    return heapq.nsmallest(1, [1], seen.append)


def tagged(name, tags=[]):  # noqa: B006
    tags.append(name)
    return len(tags)
