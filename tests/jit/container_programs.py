"""Random cases for changing_calls.py, whose containers, keys and indexes coincide now and then."""

import re

GRAMMAR = {
    "LIST": "a; b; new; part; a; b; (a, new, b)[i]; rows[i]; p.xs",
    "DICT": "d; e; table; vars(p); d; e; (d, table, e)[j]; ordered",
    "SET": "s; t; members",
    "QUEUE": "u; w",
    "OBJECT": "p; q; made; p; q; (p, made, q)[i]",
    "SIZED": "LIST; DICT; SET; QUEUE",
    "WALKED": "LIST; DICT; DICT.items(); DICT.values(); QUEUE",
    "INDEX": "i; j; 0; -1; 1; -2; i + 1",
    "KEY": "k; n; 'x'; 'y'; 1; i; (k, i)",
    "NAME": "x; y",
    "VALUE": """7; 8; INDEX; KEY; LIST[INDEX]; DICT[KEY]; DICT.get(KEY); len(SIZED); bool(SIZED);
        (KEY in SIZED); OBJECT.NAME; getattr(OBJECT, 'NAME', 0); LIST.pop(); LIST.pop(INDEX);
        DICT.pop(KEY, 7); DICT.setdefault(KEY, VALUE); DICT.popitem(); LIST[:]; LIST[i:j];
        list(WALKED); repr(LIST); repr(DICT); repr(rows); (LIST == LIST); (DICT == DICT);
        (LIST is LIST); dict(DICT); {**DICT}; [*LIST, 1]; LIST + LIST; SET & SET; LIST.copy();
        [x for x in WALKED]; [x for x in reversed(WALKED)]; LIST.count(KEY); QUEUE.popleft();
        QUEUE[INDEX]; tuple(zip(LIST, DICT)); next(it, None); (rows == [LIST, LIST]);
        sum(1 for _ in DICT); (lambda **z: z)(**DICT); LIST; total; Point.x""",
    "STEP": """out.append(VALUE); out.append(VALUE); CHANGE; CHANGE; CHANGE""",
    "CHANGE": """LIST.append(VALUE); LIST.append(KEY); LIST[INDEX] = VALUE; LIST[INDEX] = 20;
        DICT[KEY] = VALUE; DICT[KEY] = 30; del DICT[KEY]; del LIST[INDEX]; OBJECT.NAME = VALUE;
        del OBJECT.NAME; SET.add(KEY); SET.discard(KEY); SET.remove(KEY); LIST.extend(WALKED);
        DICT.update(DICT); DICT.update(x=VALUE); SIZED.clear(); LIST.insert(INDEX, VALUE);
        LIST.reverse(); LIST[i:j] = LIST; SET.update(SET); QUEUE.append(VALUE); p.xs = LIST;
        QUEUE.appendleft(VALUE); rows[INDEX] = LIST; part = LIST[:]; part = rows[:][i];
        ordered.move_to_end(KEY); total = VALUE; Point.x = VALUE; print(VALUE); LIST.remove(KEY);
        LIST.sort(key=str); os.close(os.open(os.devnull, os.O_RDONLY))""",
    "STATEMENT": """STEP; CAUGHT; CAUGHT; CAUGHT; CAUGHT; CAUGHT; CAUGHT; CAUGHT; CAUGHT;
        if VALUE: CHANGE|else: CHANGE;
        for c, x in enumerate(WALKED):| if c > 2: break| out.append(x)| CHANGE""",
    "CAUGHT": "try: STEP|except Exception as z: out.append(z.args)",
}
ARGUMENTS = {
    "a": "[1, 2]; []; [1, 2, 3]; [1]",
    "b": "[3, 4]; a; a; []",
    "d": "{'x': 1, 1: 2}; {}; {'y': 1, 'x': 2}",
    "s": "{1, 2}",
    "t": "{1, 2}; s",
    "p": "Point()",
    "q": "Point(); p",
    "e": "{'x': 3, 1: 4}; d; d; vars(q); {}",
    "u": "deque([1, 2])",
    "w": "deque([3, 4]); u",
    "rows": "[[7, 8], [9, 0]]; [a, b]; [a, a]; [[7, 8], a]",
    "ordered": "OrderedDict(x=1, y=2)",
    "it": "iter([1, 2]); iter(a)",
    "i": "0; 1; -1; 2; -2",
    "j": "1; 0; -1; 2",
    "k": "'x'; 'y'; 'z'; 1; True; 'xs'",
    "n": "'z'; 'x'; 'y'; 1.0",
}
"""The first choice is the usual one."""
PROLOGUE = f"""
import os
from collections import OrderedDict, deque
total = 0
class Point:
 x = 0
 def __init__(self): self.xs, self.y = [1, 2], 1
def fn({", ".join(ARGUMENTS)}):
 global total
 new, table, members, made, out = [5, 6], {{'x': 5}}, {{1}}, Point(), []
 part = new[:]
"""


def choices(text):
    return [choice.strip() for choice in text.split(";")]


def expand(random, text):
    def replace(match):
        return expand(random, random.choice(choices(GRAMMAR[match[0]])))

    return re.sub(rf"\b({'|'.join(GRAMMAR)})\b", replace, text)


def program(random):
    body = "|".join(expand(random, "STATEMENT") for _ in range(random.randint(2, 7)))
    result = random.choice(["out", "out, new, table, members, made, part"])
    lines = [*(f" {line}" for line in body.split("|")), f" return {result}"]
    lines += ["def case():", " yield fn"]
    usual = given = {name: choices(text)[0] for name, text in ARGUMENTS.items()}
    for call in range(8):
        if not call or random.random() < 0.85:
            lines += [f" {name} = {value}" for name, value in given.items()]
        lines.append(f" yield {', '.join(ARGUMENTS)}")
        given = dict(given if random.random() < 0.4 else usual)
        for name in random.sample(sorted(ARGUMENTS), 2):
            given[name] = random.choice(choices(ARGUMENTS[name]))
    return PROLOGUE + "\n".join(lines)
