"""The text that generated programs are made of. `$name` stands for a choice from that table.

Programs may raise, but they always end, grow their data slowly, and never depend on a set's
order or on when an object dies. The simplest choice comes first, as Hypothesis shrinks to it.
"""

PARAMETERS = "a, b, xs, ys, d, e, s, q, n"

PRELUDE = """\
import bisect, collections, contextlib, functools, heapq, operator, types

G, H, LOG = 1, 2, [7]
OTHER = types.ModuleType("other")
OTHER.x = OTHER.y = 3

class Box:
    y = 10
    def __init__(self, x):
        self.x, self.items, self.hidden = x, [x, 5, 2], 0
    def bump(self, by=1):
        self.x += by
        return self.x
    @property
    def p(self):
        self.hidden += 1
        return self.hidden
    @p.setter
    def p(self, value):
        self.items.append(value)
    def __getitem__(self, key):
        return self.items[key]
    def __setitem__(self, key, value):
        self.z = value

class Child(Box):
    def bump(self, by=2):
        self.y = by
        return super().bump(by) + 1

class Slotted:
    __slots__ = ("x", "y", "z")
    def __init__(self):
        self.x = self.y = 4

class Manager:
    def __init__(self, log, swallow):
        self.log, self.swallow = log, swallow
    def __enter__(self):
        self.log.append(100)
        return len(self.log)
    def __exit__(self, kind, error, traceback):
        self.log.append(200 if kind is None else 300)
        return self.swallow

@contextlib.contextmanager
def changed(box, value):
    old, box.x = box.x, value
    try:
        yield old
    finally:
        box.x = old

def note(value, into=[]):
    into.append(value)
    return len(into)

SLOTTED = Slotted()
a, b, xs, ys = Box(1), Child(2), [3, 1, 4, 1], [5, 9, 2]
d, e = {"x": 1, "y": 2, 0: 3, 1: 4}, {"y": 5, 1: 6}
s, q, n = {0, 1, 2}, collections.deque([1, 2, 3], maxlen=4), 1
"""

CHANGES = [
    # Values and types
    *("n = $constant", "n = $number", "a.x = $number", "b.y = $number", "G = $number"),
    *("xs[:1] = [$number]", "d[$constant_key] = $number", "OTHER.x = $number", "n = None"),
    # Lengths and presence
    *("xs.append($constant)", "del xs[1:]", "ys.clear()", "xs = [2, 7, 1, 8, 2]", "q.clear()"),
    *("d.pop($constant_key, None)", "d = dict(reversed(d.items()))", "s ^= {$constant}"),
    *("vars(a).pop('$field', None)", "a.z = $constant", "globals().pop('H', None)", "H = 0"),
    # Aliasing and classes
    *("b = a", "b = Box(3)", "a = Child(4)", "a, b = b, a", "a.__class__ = Child"),
    *("ys = xs", "ys = a.items", "ys = LOG", "ys = list(ys)", "b.items = xs", "LOG = xs"),
    *("e = d", "e = vars(a)", "e = dict(e)", "d = collections.defaultdict(int, d)"),
    *("e = collections.OrderedDict(e)", "xs = type('Items', (list,), {})(xs)"),
    "q = collections.deque(q)",
    # Methods, descriptors, defaults, code, builtins and cells
    *("Box.bump = lambda self, by=3: note(by)", "a.bump = note", "Box.y = $constant"),
    *("Box.bump.__defaults__ = ($constant,)", "note.__defaults__ = (LOG,)"),
    "note.__code__ = (lambda value, into=None: G).__code__",
    "Box.z = property(lambda self: note(0), lambda self, value: note(value))",
    "Box.__setattr__ = lambda self, name, value: object.__setattr__(self, name, value) or note(1)",
    "Box.__getattr__ = lambda self, name: 6",
    *("len = lambda items: 9", "globals().pop('len', None)", "set_cell($number)"),
]
"""What may happen to a world before a call, or between two."""

TERMS = {
    "constant": ["0", "1", "2", "3", "-1", "7"],
    "number": ["0", "5", "-2", "True", "2.5", "1.0", "10**20"],
    "index": ["0", "-1", "1", "2", "(n % 2)", "-2"],
    "slice": [":1", "1:", "1:3", "::2", "::-1", ":", "n:"],
    "field": ["x", "x", "y", "z"],
    "constant_key": ["'x'", "'y'", "'z'", "0", "1"],
    "key": ["'x'", "'y'", "'z'", "0", "1", "n", "t"],
    "box": ["a", "b"],
    "owner": ["a", "b", "a", "b", "SLOTTED", "OTHER"],
    "list": ["xs", "ys", "a.items", "LOG"],
    "dict": ["d", "e"],
    "variable": ["t", "G", "H", "cell", "n"],
    "place": [
        *("$variable", "$owner.$field", "$owner.x", "$list[$index]", "$dict[$key]", "$box.p"),
        *("q[$index]", "$box[$index]", "vars($box)['$field']", "globals()['G']", "Box.y"),
    ],
    "atom": ["$constant", "n", "t", "v", "G", "cell", "$owner.x", "$box.y", "len($list)"],
    "int": [
        *("$atom", "$atom", "$atom", "$place", "($int + $int)", "($int - $int)"),
        *("($int * $atom % 11)", "($int // $atom)", "($int if $test else $int)", "(t := $int)"),
        *("$box.bump()", "$box.bump(by=$int)", "note($int)", "$dict.get($key, $int)"),
        *("getattr($owner, '$field', $int)", "sum($list[:3])", "max($int, $int)", "len($dict)"),
        *("$list.count($atom)", "$list.pop()", "$dict.setdefault($key, $int)", "len(s)", "$call"),
    ],
    "test": [
        *("n", "$int < $int", "$int == $int", "$atom % 2", "$list", "not $dict", "a is b"),
        *("$key in $dict", "$atom in $list", "$atom not in s", "hasattr($owner, '$field')"),
        *("($test and $test)", "($test or $test)", "xs == ys", "isinstance(n, int)"),
    ],
    "items": [
        *("[$int]", "($int, $int)", "$list[:2]", "range($constant)", "sorted(s)[:2]"),
        *("[w + $atom for w in $list[:3]]", "(note(w) for w in $list[:2])", "list(q)[:2]"),
        *("map($callback, $list[:2])", "filter($callback, $list[:3])", "$generator"),
        *("list($dict.values())[:2]", "sorted($list[:3], key=$callback)"),
    ],
    "callback": [
        *("abs", "note", "$box.bump", "lambda w: -w", "lambda w: LOG.append(w) or w"),
        *("lambda w: $dict.setdefault(w, $atom)", "functools.partial(operator.add, n)"),
    ],
    "error": ["KeyError", "LookupError", "Exception", "(AttributeError, NameError)"],
    "result": [
        *("$int", "None", "$list", "$box", "($int, $list)", "[$list, $dict]", "Box($int)"),
        *("{'k': $int}", "$list[$slice]", "f'{t}:{xs!r}'", "list($dict.items())"),
    ],
    "arguments": [PARAMETERS, "b, a, ys, xs, e, d, s, q, $atom", "a, a, xs, xs, d, d, s, q, n=t"],
}

METHODS = {
    ("$list", "list"): [
        *("append($int)", "extend($items)", "insert($index, $int)", "pop()", "pop($index)"),
        *("remove($atom)", "reverse()", "sort()", "sort(key=$callback, reverse=True)", "clear()"),
        *("__setitem__($index, $int)", "__delitem__($index)", "__iadd__($items)"),
    ],
    ("$dict", "dict"): [
        *("update({$key: $int})", "update($dict)", "update(x=$int)", "pop($key)", "popitem()"),
        *("pop($key, 0)", "setdefault($key, $int)", "clear()", "__setitem__($key, $int)"),
        "update(zip('xz', $items))",
    ],
    ("s", "set"): [
        *("add($int)", "discard($atom)", "remove($atom)", "update($items)", "clear()"),
        *("difference_update($items)", "symmetric_difference_update($items)"),
    ],
    ("q", "collections.deque"): [
        *("append($int)", "appendleft($int)", "pop()", "popleft()", "extend($items)"),
        *("extendleft($items)", "rotate($constant)", "reverse()", "remove($atom)", "clear()"),
    ],
}
"""Each is called as `xs.append(v)`, as `list.append(xs, v)`, and through a saved bound method."""

STATEMENTS = {
    "store": [
        *("$place = $int", "$place += $int", "$place -= $atom", "$place = $place = $int"),
        *("$place, $place = $int, $int", "setattr($owner, '$field', $int)", "t = $int"),
    ],
    "delete": [
        *("del $owner.$field", "del $list[$index]", "del $dict[$key]", "del $list[$slice]"),
        *("delattr($owner, '$field')", "del H", "del cell", "del q[$index]"),
    ],
    "in_place": [
        *("$list[$slice] = $items", "$list += $items", "$dict |= {$key: $int}", "s |= {$int}"),
        *("s -= {$atom}", "q += $items", "$list *= $atom == 1", "heapq.heappush($list, $int)"),
        *("bisect.insort($list, $int)", "operator.setitem($dict, $key, $int)"),
        *("if xs.__len__() < 8:\n    xs.extend(xs)", "list(map($list.append, $list[:2]))"),
    ],
    "alias": [
        *("xs = $list", "$box.items = $list", "$box.items = ys = [$int, $int]", "a, b = b, a"),
        *("b = Child($int)", "e = dict($dict)", "LOG = $list", "t, *ys = $list"),
    ],
    "output": ["print($int)", "print($list, $dict, sep='|')", "print(f'{t:>3}', end='')"],
    "leave": ["if $test:\n    return $result", "if $test:\n    raise KeyError($int)"],
}

COMPOUND = [
    "if $test:\n    $block",
    "if $test:\n    $block\nelse:\n    $block",
    "for v in $items:\n    $loop",
    "for v in range(3):\n    $loop\nelse:\n    $block",
    "for _, v in zip(range(4), $list):\n    $loop",
    "for k in list($dict)[:3]:\n    $dict[k] = $int",
    "while fuel and $test:\n    fuel -= 1\n    $loop",
    "try:\n    $block\nexcept $error:\n    $block",
    "try:\n    $block\nexcept Exception as error:\n    $box.error = error",
    "try:\n    $block\nexcept $error as error:\n    raise ValueError($int) from error",
    "try:\n    $block\nfinally:\n    $block",
    "with Manager($list, $test) as t:\n    $block",
    "with changed($box, $int) as t:\n    $block",
    "match $list:\n    case [t]:\n        $block\n    case [_, t, *_] if $test:\n        $block",
]
