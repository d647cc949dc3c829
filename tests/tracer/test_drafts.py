"""A draft, whenever it is recalled, gives the capture that a full trace would have given."""

import re
import textwrap
from functools import partial
from itertools import count

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from recording import drafting, is_draft
from test_fast_paths import read_set, shown
from test_tracer_interrupts import interrupt_at, process_state, sample

import sideeffect
from program_grammar import PARAMETERS
from programs import Program, World, assert_same, changes, programs
from sideeffect import CaptureError, Limits, Tracer
from sideeffect.graph.nodes import Op
from sideeffect.interpreter.drafts import running
from sideeffect.interpreter.drafts.running import SETBACK
from sideeffect.interpreter.frames import WARM

SETTING = """
import math, types

class Base:
    LIMIT = 5
    names = ["shared"]
    def bump(self, by=1, again=0):
        self.n += by + again
        return self.n

class Thing(Base):
    def __init__(self, n=3):
        self.n = n
        self.f = 0.5
        self.text = "Ab c"
        self.items = [n, 2]
        self.table = {"k": n, 1: 2}
        self.link = None
    @property
    def twice(self): return self.n * 2

def scaled(value, by=2, *, plus):
    return value * by + plus

p, q, space = Thing(), Thing(4), types.SimpleNamespace(n=1)
p.link, total, same = q, 0, p
numbers, pair, seen = [1, 2, 3, 4, 5, 6], (7, (8, 9)), {1, "k"}
table, attributes = {"k": 1, "j": 2, 1: 3, (1, "a"): 4}, vars(p)
push, bump = numbers.append, q.bump
"""
TERMS = {
    "thing": ["p", "q", "same", "mine", "Thing($int)", "Thing(n=2)"],
    "list": ["numbers", "$thing.items", "fresh"],
    "dict": ["table", "$thing.table", "made"],
    "key": ["'k'", "'new'", "1", "t % 3", "(1, 'a')"],
    "int": [
        *("t", "2", "total", "cell", "$thing.n", "$thing.LIMIT", "$thing.twice", "space.n"),
        *("($int + $int)", "($int * 3 % 7)", "($int ** 2 % 5)", "-$int", "($int if $test else 0)"),
        *("$list[0]", "$list[-1]", "pair[0]", "$dict.get($key, 0)", "$dict['k']", "len($list)"),
        *("len($dict)", "len($text)", "$thing.bump()", "$thing.bump(again=$int)", "bump($int)"),
        *("scaled($int, plus=1)", "abs($int)", "math.floor($thing.f)"),
    ],
    "text": ["'k'", "$thing.text", "($text + 'x')", "$text.upper()", 'f"{t:3}{p.text}"'],
    "test": [
        *("t", "$int < $int", "$thing.f > $int", "$key in $dict", "$key not in seen", "$list"),
        *("not $dict", "$thing.link", "$thing is p", "$text == 'k'", "'b' in $text", "$text"),
        *("isinstance($any, Base)", "$thing.link is None", "not $thing"),
    ],
    "any": [
        *("$int", "$text", "$thing", "$list", "$dict", "($int, $text)", "($list,)", "[$int]"),
        *("None", "$thing.names", "$thing.bump", "$text.split()", "next(iter($dict))", "$text[0]"),
    ],
    "source": ["range(2)", "pair[1]", "numbers", "$thing.items", "$dict"],
    "line": [
        *("t = $int", "total += $int", "cell = $int", "$thing.n += $int", "$thing.f *= 1.5"),
        *("$thing.link = $any", "$thing.other = $any", "$thing.LIMIT = $int", "space.any = $any"),
        *("$list[0] = $int", "$list.append($int)", "log.append($any)", "push($int)", "kept = $any"),
        *("t = $list.pop()", "$list.pop(0)", "$dict[$key] = $int", "table['any'] = $any"),
        *("del table['j']", "$dict.pop(1)", "seen.add(t + 9)"),
        *("t, (_, t) = pair", "t, _ = $int, $any", "_ = $test", "$thing.text = $text"),
        "if $test:\n    $line\nelse:\n    $line",
        "for _ in $source:\n    $line\n    if $test: break",
        "for kept in $source:\n    t += 1",
        "try:\n    $line\nfinally:\n    t += 1",
    ],
}
CHANGES = [
    *("pass", "p.n = 50", "q.n = 50", "del q.f", "p.link = None", "q.__class__ = Base"),
    *("p.__dict__ = {}", "Base.LIMIT = 0", "del Thing.twice", "Thing.n = property()", "total = 9"),
    *("numbers.clear()", "numbers[0] = 9", "numbers.append(1)", "table.clear()", "table['z'] = 0"),
    *("seen.clear()", "scaled.__defaults__ = (5,)", "Base.bump.__code__ = scaled.__code__"),
    *("Thing.__bool__ = bool", "len = abs", "set_cell(9)", "main.__name__ = 'other'"),
    *("Base.names.append(1)", "log.append(1)", "p.items.clear()", "del Thing.__init__"),
]


def program_of(*lines):
    body = ["global total, kept", "nonlocal cell", "t, mine, fresh = 1, Thing(), [t0, 2]"]
    body += ["made = {'k': 1, 1: t}", *lines]
    main = f"def main({PARAMETERS}):\n" + textwrap.indent("\n".join(body), "    ")
    setter = "def set_cell(value):\n    nonlocal cell\n    cell = value"
    inside = textwrap.indent(f"cell = 0\n{setter}\n{main}\nreturn main, set_cell", "    ")
    return Program(f"{SETTING}\nt0, log = 1, []\ndef make():\n{inside}\nmain, set_cell = make()\n")


def written(template, pick, depth=0):
    def term(found):
        choices = TERMS[found[2]]
        text = written(choices[0] if depth > 3 else pick(choices), pick, depth + 1)
        return textwrap.indent(text, found[1]) if found[2] == "line" else found[1] + text

    return re.sub(r"( *)\$(\w+)", term, template)


@st.composite
def plain_programs(draw):
    """Drafts can run all of these that raise nothing, and that store nothing in itself."""
    lines = ["$line"] * draw(st.integers(1, 6)) + ["return $any"]
    return program_of(*(written(line, lambda each: draw(st.sampled_from(each))) for line in lines))


def record_of(capture):
    record = capture._record
    positions = {node: index for index, node in enumerate(capture.graph.nodes)}
    places = {id(log.target): index for index, log in enumerate(record.journal.logs)}
    objects = {}

    def name(node):
        return (shown(node.value), node.detail) if node.op is Op.CONST else positions[node]

    def which(value):
        return objects.setdefault(id(value), len(objects)) if id(value) in record.new else None

    return {
        "nodes": [
            (
                n.op,
                shown(n.detail),
                n.location,
                shown(n.value),
                which(n.value),
                *map(name, n.inputs),
            )
            for n in capture.graph.nodes
        ],
        "writes": [
            (name(w), name(w.owner), w.traits, shown(w.old), w.site, w.texts, w.via)
            for w in record.writes
        ],
        "places": [(places.get(abs(w.place)), w.place > 0) for w in record.writes],
        "slots": [(slot := record.slot_of(w)) and shown(slot[1]) for w in record.writes],
        "logs": [
            (type(log), name(log.node_at(0)), sorted(map(str, read_set(log))), *map(shown, seen))
            for log, seen in zip(record.journal.logs, record.journal.seen, strict=True)
        ],
        "graph": (capture.graph.name, capture.graph.raises, name(capture.graph.outputs[0])),
    }


def outcome_of(action):
    try:
        return shown(action())
    except CaptureError as error:
        return [(each.code, each.message, each.stack) for each in error.diagnostics]
    except Exception as error:
        return type(error)


def story_of(program, change, drafts):
    """All that can be seen of a capture after a change, and whether it was a draft."""
    world = World(program)
    before = world.state()
    with drafting(drafts):
        try:
            capture = sideeffect.capture(world.main, *world.arguments)
        except CaptureError as error:
            return {"refusal": error.diagnostics[0].code}, False
    assert_same(before, world.state())
    was_draft = is_draft(capture)
    world.change(change)
    changed = world.state()
    story = record_of(capture) if was_draft or not drafts else {}
    story["effects"] = [re.sub("0x[0-9a-f]+", "", str(effect)) for effect in capture.effects]
    assert_same(changed, world.state())
    with world.printing():
        story |= {"commit": outcome_of(capture.commit), "committed": world.state()}
        story |= {"undo": outcome_of(capture.undo), "undone": world.state()}
    return story, was_draft


def agrees(program, change="pass"):
    """Gives whether the call was a draft."""
    story, was_draft = story_of(program, change, drafts=True)
    full, _ = story_of(program, change, drafts=False)
    for key in story:
        assert story[key] == full[key], key
    return was_draft


def first_of(choices):
    return choices[0]


EVERY_FORM = [
    written(form if kind == "line" else f"kept = {form}", first_of)
    for kind, forms in TERMS.items()
    for form in forms
    if kind != "source"
] + [written(f"for kept in {form}: pass", first_of) for form in TERMS["source"]]


@pytest.mark.parametrize("line", EVERY_FORM)
def test_each_form_is_drafted(line):
    assert agrees(program_of(line))


@given(plain_programs(), st.sampled_from(CHANGES))
@example(program_of("same.link = p"), "pass")
@example(program_of("p.n = 8", "attributes['n'] += 1", "p.n += 1"), "pass")
@example(program_of("attributes['n'] += 1", "p.n += 1"), "pass")
@example(program_of("p.n = 9", "table['absent']"), "pass")
def test_a_draft_agrees_with_a_full_trace(program, change):
    agrees(program, change)


@pytest.mark.parametrize("change", CHANGES)
def test_a_recall_looks_at_nothing_that_has_changed(change):
    lines = (
        "log.append((p.twice, p.link.f, q.LIMIT, q.names, bump(), scaled(total, plus=cell)))",
        "for t in numbers: table[t] = len(p.items) + len(table)",
        "if q and 1 in seen and isinstance(q, Thing): return next(iter(table))",
    )
    assert agrees(program_of(*lines), change)


@given(programs(), changes())
def test_any_program_agrees(program, change):
    agrees(program, change)


@given(plain_programs())
def test_atomic_does_what_cpython_does_or_nothing(program):
    plain, ours = World(program), World(program)
    before = ours.state()
    with drafting():
        ours.call(sideeffect.atomic(ours.main))
    plain.call(plain.main)
    if plain.outcomes[0][0] == "raised":
        assert type(ours.outcomes[0][1]) is type(plain.outcomes[0][1])
        assert_same(before, ours.state())
    else:
        assert_same(plain.picture(), ours.picture())


BUSY = program_of(
    "p.n += 1; p.other = total = cell = bump()",
    "numbers.append(numbers.pop(0)); seen.add(7); del table['j']; table[5] = mine",
    "return t",
)


@pytest.mark.parametrize("ending", ["return t", "return 1 // 0"])
@pytest.mark.parametrize("keeps", [False, True])
def test_an_interrupt_at_any_line_leaves_all_or_nothing(keeps, ending):
    world = World(Program(BUSY.replace("return t\n", ending + "\n")))
    draft = partial(running.try_draft, Tracer()._settings, world.main, world.arguments, {})
    with drafting():
        draft(False)  # which compiles the routines
        before, process = world.state(), process_state()
        for point in count(0, 5):
            try:
                # A trace function that raises in an `except` block can leave its exception being
                # handled, as no signal can. A generator has that state to itself.
                next(interrupt_at(at, partial(draft, keeps)) for at in [point])
                break
            except KeyboardInterrupt:
                assert process_state() == process
                if vars(world.module)["total"]:
                    break
                if point % 50 == 0:
                    assert_same(before, world.state())
    plain = World(BUSY)
    if keeps and ending == "return t":
        plain.main(*plain.arguments)
    assert point > 200
    assert_same(plain.state(), world.state())


def test_an_interrupted_recall_starts_again():
    world, lines = World(BUSY), []
    with drafting():
        captures = [sideeffect.capture(world.main, *world.arguments) for _ in range(3)]
    for capture in captures[:2]:
        lines.append(interrupt_at(-1, lambda: capture.graph))  # noqa: B023
    for point in sample(0, lines[1] - 20):
        with pytest.raises(KeyboardInterrupt):
            interrupt_at(point, lambda: captures[2].graph)
    assert is_draft(captures[2]) and record_of(captures[2]) == record_of(captures[0])


@pytest.mark.parametrize("subject", ["space", "range(2)", "None", "True", "1j", "b''", "seen"])
def test_isinstance_of_any_builtin_agrees(subject):
    agrees(program_of(f"return isinstance({subject}, Base), not {subject}"))


def test_a_loop_over_a_dict_agrees_while_the_caller_handles_an_exception():
    try:
        raise KeyError
    except KeyError:
        agrees(program_of("for t in table: pass"))


def test_a_traced_call_can_look_at_a_draft():
    with drafting():
        earlier = sideeffect.capture(counting(), [0], 2)
    assert is_draft(earlier)
    capture = sideeffect.capture(lambda: earlier.graph.name)
    assert (capture.result, capture.effects) == ("count", ())
    assert capture.commit() == "count" and len(earlier.effects) == 2


def test_what_atomic_has_dropped_is_finalized_after_its_last_write():
    class Resource:
        def __del__(self):
            seen.append(account.balance)

    @sideeffect.atomic
    def close():
        account.resource = None
        account.balance += 1

    account, seen = Account(), []
    account.resource = Resource()
    with drafting():
        close()
    assert seen == [1]


class Account:
    def __init__(self):
        self.balance = 0

    def pay(self, amount, fee=0):
        self.balance += amount - fee
        return self.balance


def test_a_method_and_its_keywords_are_named_as_in_a_full_trace():
    graphs = []
    for drafts in (True, False):
        with drafting(drafts):
            capture = sideeffect.capture(Account().pay, fee=1, amount=5)
        assert (is_draft(capture), capture.result) == (drafts, 4)
        graphs.append((str(capture.graph), str(capture), capture.restore.__name__))
    assert graphs[0] == graphs[1]


def counting():
    """A function that has never been traced."""
    space = {}
    exec("def count(box, n):\n    for _ in range(n): box[0] += 1", space)
    return space["count"]


def test_only_a_function_that_is_often_dry_run_is_drafted():
    count = counting()
    drafts = [is_draft(sideeffect.capture(count, [0], 1)) for _ in range(3 * WARM)]
    assert not any(drafts[:WARM]) and all(drafts[WARM + 1 :])


def test_few_drafts_are_made_if_each_capture_is_looked_at():
    count, drafts = counting(), 0
    for _ in range(4 * SETBACK):
        capture = sideeffect.capture(count, [0], 1)
        drafts += is_draft(capture)
        assert len(capture.effects) == 1
    assert drafts == 4


def test_a_long_call_is_traced_in_full():
    box = [0]
    with drafting():
        capture = sideeffect.capture(counting(), box, 4000)
    assert not is_draft(capture) and box == [0]
    capture.commit()
    assert box == [4000]


def test_limits_and_rules_are_never_passed_by_a_draft():
    account = Account()
    with drafting():
        with pytest.raises(CaptureError, match="still running"):
            Tracer(limits=Limits(steps=50)).capture(counting(), [0], 100)
        capture = Tracer(rules={Account.pay: "deferred"}).capture(lambda: account.pay(1))
    assert capture.result is None


def test_a_key_with_code_of_its_own_is_compared_in_a_trace():
    class Key:
        def __hash__(self):
            return hash("k")

        def __eq__(self, other):
            compared.append(other)
            return False

    compared, table = [], {Key(): 1}
    with drafting():
        capture = sideeffect.capture(lambda: "k" in table)
    assert compared == [] and capture.effects
