"""Functions that reach an old object by a roundabout way, and change it."""
# ruff: noqa

import collections, contextlib, copy, dataclasses, functools, heapq, itertools, json, operator, re, sys, types, weakref
from collections import ChainMap, OrderedDict, UserDict, UserList, defaultdict, deque, namedtuple

SHARED = []
TABLE = {"k": [1]}
Pair = namedtuple("Pair", "left right")


class Box:
    def __init__(self, held):
        self.held = held


def arguments():
    return dict(
        xs=[3, 1, 2],
        ys=[5],
        grid=[[1, 2], [3, 4]],
        d={"k": [1]},
        box=Box([1]),
        boxes={Box([1])},
        keyed={Box([1]): 1},
        data=bytearray(b"ab"),
        name="held",
        n=1,
        pairs=[("k", [1])],
    )


def by_sum(grid):
    sum([grid], [])[0].pop()


def by_sum_start(xs):
    sum([], xs).pop()


def by_multiplying(xs):
    ([xs] * 2)[1].pop()


def by_reflected_multiplying(grid):
    (2 * grid)[1].pop()


def by_multiplying_by_unknown(grid, n):
    (n * grid)[1].pop()


def by_adding(grid):
    (grid + [])[0].pop()


def by_union(d):
    ({} | d)["k"].pop()


def by_set_algebra(boxes):
    (boxes - set()).pop().held = 0


def by_set_method(boxes):
    set().union(boxes).pop().held = 0


def by_keys_algebra(keyed):
    (keyed.keys() & keyed.keys()).pop().held = 0


def by_key(keyed):
    for box in dict(keyed):
        box.held = 0


def by_key_of_popitem(box):
    {box: 1}.popitem()[0].held = 0


def by_value_of_popitem(d):
    dict(d).popitem()[1].pop()


def by_fromkeys(xs):
    dict.fromkeys("a", xs)["a"].pop()


def by_fromkeys_key(boxes):
    list(dict.fromkeys(boxes))[0].held = 0


def by_pairs(pairs):
    dict(pairs)["k"].pop()


def by_update_with_pairs(pairs):
    out = {}
    out.update(pairs)
    out["k"].pop()


def by_zip_dict(grid):
    dict(zip("ab", grid))["a"].pop()


def by_keyword(xs):
    dict(k=xs)["k"].pop()


def by_get_default(xs):
    {}.get("k", xs).pop()


def by_pop_default(xs):
    {}.pop("k", xs).pop()


def by_setdefault(xs):
    out = {}
    out.setdefault("k", xs)
    out["k"].pop()


def by_next_default(xs):
    next(iter(()), xs).pop()


def by_getattr_default(xs):
    getattr(object(), "k", xs).pop()


def by_min_default(xs):
    min([], default=xs).pop()


def by_max_of_two(xs, ys):
    max(xs, ys).pop()


def by_insert(xs):
    out = []
    out.insert(0, xs)
    out.pop().pop()


def by_slice_store(grid):
    out = []
    out[:] = grid
    out[0].pop()


def by_slice_object(grid):
    grid[slice(1)][0].pop()


def by_slice_variable(grid):
    def cut(items, part):
        return items[part]

    cut([grid[0]], slice(1))[0].pop()


def by_slice_bound(xs):
    slice(xs).stop.pop()


def by_star(grid):
    first, *rest = grid
    rest[0].pop()


def by_walrus(grid):
    if any((last := row) for row in grid):
        last.pop()


def by_loop_carried(xs):
    a, b, c = [1], [1], xs
    for _ in range(3):
        a.pop()
        a, b, c = b, c, a


def by_late_store(xs):
    box = [[1]]
    for _ in range(2):
        box[0].pop()
        box[0] = xs


def by_handler(xs):
    out = [1]
    try:
        out = xs
        int("x")
        out = [1]
    except ValueError:
        out.pop()


def by_finally(xs):
    out = xs
    try:
        int("x")
        out = [1]
    finally:
        out.pop()


def by_exception(xs):
    try:
        raise ValueError(xs)
    except ValueError as error:
        error.args[0].pop()


def by_unraised_exception(xs):
    ValueError(xs).args[0].pop()


def by_exception_group(xs):
    try:
        raise ExceptionGroup("", [ValueError(xs)])
    except* ValueError as group:
        group.exceptions[0].args[0].pop()


def by_stop_iteration(xs):
    def make():
        return xs
        yield

    try:
        next(make())
    except StopIteration as stop:
        stop.value.pop()


def by_send(xs):
    def sink():
        (yield).pop()
        yield

    running = sink()
    next(running)
    running.send(xs)


def by_yield_from(xs):
    def inner():
        return xs
        yield

    def outer():
        (yield from inner()).pop()

    list(outer())


def by_await(xs):
    async def inner():
        return xs

    async def outer():
        (await inner()).pop()

    outer().send(None)


def by_late_binding(xs):
    out = []
    pop = lambda: out.pop()
    out = xs
    pop()


def by_nonlocal(xs):
    out = [1]

    def point():
        nonlocal out
        out = xs

    point()
    out.pop()


def by_lambda_default(xs):
    (lambda out=xs: out.pop())()


def by_keyword_default(xs):
    (lambda *, out=xs: out.pop())()


def by_closure_cell(xs):
    (lambda: xs).__closure__[0].cell_contents.pop()


def by_function_attribute(xs):
    def holder():
        pass

    holder.held = xs
    holder.held.pop()


def by_self_of_method(xs):
    xs.copy.__self__.pop()


def by_self_of_typed_method(xs: list):
    xs.copy.__self__.pop()


def by_call_attribute(xs):
    xs.pop.__call__()


def by_args(xs):
    (lambda *args: args[1].pop())([], xs)


def by_kwargs(xs):
    (lambda **named: named["k"].pop())(k=xs)


def by_spread(xs):
    (lambda a, b: b.pop())(*[[], xs])


def by_spread_names(xs):
    (lambda a, b: b.pop())(**{"a": [], "b": xs})


def by_locals(xs):
    locals()["xs"].pop()


def by_frame(xs):
    sys._getframe().f_locals["xs"].pop()


def by_eval(xs):
    eval("xs.pop()")


def by_globals():
    globals()["SHARED"].append(1)


def by_vars(box):
    vars(box)["held"] = 0


def by_dict(box):
    box.__dict__.update(held=0)


def by_dict_of_a_new_object(xs):
    made = Box([])
    made.__dict__["held"] = xs
    made.held.pop()


def by_shared_dict(d):
    made = Box([])
    made.__dict__ = d
    made.other = 1


def by_dict_update_of_a_new_object(box):
    made = Box([])
    made.__dict__.update(box.__dict__)
    made.held.pop()


def by_computed_name(box, name):
    getattr(box, name).pop()


def by_computed_store(xs, name):
    made = Box([])
    setattr(made, name, xs)
    made.held.pop()


def by_computed_method(xs):
    getattr(xs, "po" + "p")()


def by_object_copy(box):
    copy.copy(box).held.pop()


def by_typed_object_copy(box: Box):
    copy.copy(box).held.pop()


def by_deepcopy_memo(xs, d):
    copy.deepcopy(xs, d)


def by_namespace(xs):
    types.SimpleNamespace(k=xs).k.pop()


def by_namespace_spread(d):
    types.SimpleNamespace(**d).k.pop()


def by_proxy(d):
    types.MappingProxyType(d)["k"].pop()


def by_weak_reference(box):
    weakref.ref(box)().held = 0


def by_weak_proxy(box):
    weakref.proxy(box).held = 0


def by_memoryview(data):
    memoryview(data)[0] = 0


def by_memoryview_slice(data):
    memoryview(data)[1:][0] = 0


def by_memoryview_cast(data):
    memoryview(data).cast("B")[0] = 0


def by_named_tuple(xs):
    Pair(1, xs).right.pop()


def by_named_tuple_replace(xs):
    Pair(1, 2)._replace(left=xs).left.pop()


def by_named_tuple_make(grid):
    Pair._make(grid).left.pop()


def by_named_tuple_dict(xs):
    Pair(1, xs)._asdict()["right"].pop()


def by_chain_map(d):
    ChainMap(d)["z"] = 1


def by_user_dict(d):
    UserDict(d)["k"].pop()


def by_user_list(grid):
    UserList(grid)[0].pop()


def by_ordered_dict(d):
    OrderedDict(d)["k"].pop()


def by_counter_key(boxes):
    collections.Counter(boxes).most_common()[0][0].held = 0


def by_counter_iteration(boxes):
    for box in collections.Counter(boxes):
        box.held = 0


def by_factory(xs):
    defaultdict(lambda: xs)[0].pop()


def by_factory_call(xs):
    defaultdict(xs.pop)[0]


def by_late_factory(xs):
    made = defaultdict()
    made.default_factory = xs.pop
    made[0]


def by_deque(grid):
    deque(grid).popleft().pop()


def by_heap(xs):
    heap = []
    heapq.heappush(heap, (1, xs))
    heapq.heappop(heap)[1].pop()


def by_pushpop(xs):
    heapq.heappushpop([], xs).pop()


def by_nsmallest(grid):
    heapq.nsmallest(1, grid)[0].pop()


def by_merge(grid):
    next(heapq.merge(grid)).pop()


def by_groupby(grid):
    for _, group in itertools.groupby(grid, len):
        next(group).pop()


def by_groupby_key(grid):
    for key, _ in itertools.groupby(grid):
        key.pop()


def by_tee(grid):
    next(itertools.tee(grid)[0]).pop()


def by_repeat(xs):
    next(itertools.repeat(xs)).pop()


def by_fill(xs):
    next(itertools.zip_longest([1], [], fillvalue=xs))[1].pop()


def by_pairwise(grid):
    next(itertools.pairwise(grid))[0].pop()


def by_accumulate(grid):
    list(itertools.accumulate(grid, operator.iadd))


def by_reduce(grid):
    functools.reduce(operator.iconcat, grid)


def by_reduce_start(xs):
    functools.reduce(lambda out, x: out.append(x) or out, [1], xs)


def by_reduce_result(grid):
    functools.reduce(lambda a, b: b, grid).pop()


def by_map(xs, ys):
    list(map(xs.append, ys))


def by_map_unbound(grid):
    list(map(list.pop, grid))


def by_map_spread(xs):
    list(map(*[xs.append, [1]]))


def by_filter(grid):
    list(filter(list.pop, grid))


def by_sentinel(xs):
    list(iter(xs.pop, 3))


def by_starmap(xs):
    list(itertools.starmap(list.append, [(xs, 1)]))


def by_sort_key(grid):
    list(grid).sort(key=list.pop)


def by_cmp_to_key(grid):
    sorted(grid, key=functools.cmp_to_key(lambda a, b: a.pop()))


def by_partial(xs):
    functools.partial(list.append, xs)(1)


def by_partial_args(xs):
    functools.partial(print, xs).args[0].pop()


def by_methodcaller(xs):
    operator.methodcaller("pop")(xs)


def by_attrgetter(box):
    operator.attrgetter("held")(box).pop()


def by_itemgetter(grid):
    operator.itemgetter(0, 1)(grid)[0].pop()


def by_method_type(xs):
    types.MethodType(list.pop, xs)()


def by_descriptor(xs):
    list.pop.__get__(xs)()


def by_init(xs):
    xs.__init__()


def by_dunder(xs):
    xs.__iadd__([1])


def by_class(xs):
    type(xs).pop(xs)


def by_substitution(xs):
    re.sub("a", lambda match: str(xs.pop()), "a")


def by_pattern_substitution(xs):
    re.compile("a").sub(lambda match: str(xs.pop()), "a")


def by_json_hook(xs):
    json.loads("{}", object_hook=xs.append)


def by_json_hook_result(xs):
    json.loads("{}", object_hook=lambda _: xs).pop()


def by_json_default(box):
    json.dumps(box, default=lambda found: found.held.pop())


def by_exit_stack(xs):
    with contextlib.ExitStack() as stack:
        stack.callback(xs.pop)


def by_null_context(xs):
    with contextlib.nullcontext(xs) as same:
        same.pop()


def by_cache(xs):
    functools.lru_cache(lambda: xs.pop())()


def by_dispatch_table(xs):
    {"a": len, "b": list.pop}["b"](xs)


def by_sequence_pattern(grid):
    match grid:
        case [_, *rest]:
            rest[0].pop()


def by_mapping_pattern(d):
    match d:
        case {**rest}:
            rest["k"].pop()


def by_class_pattern(box):
    match box:
        case Box(held=list(found)):
            found.pop()


def by_local_class(xs):
    class Local:
        xs.pop()


def by_tuple_item(xs):
    pair = (xs,)
    pair[0] += [1]


def by_repeat_in_place(xs):
    xs *= 2


def by_repeat_of_an_item(grid):
    row = grid[0]
    row *= 2


def by_item_of_a_copy(grid):
    out = list(grid)
    out[0] += grid[1]


def by_accumulator(grid):
    out = None
    for row in grid:
        if out is None:
            out = row
        else:
            out += row


def by_cast(xs):
    import typing

    typing.cast(list, xs).pop()


def _link(box, held):
    box.held = held


def by_store_in_a_callee(xs):
    made = Box([1])
    _link(made, xs)
    made.held.pop()


def _pop_inner(first, second, held):
    first.append(held)
    second[0].pop()


def by_one_object_twice(xs):
    made = []
    _pop_inner(made, made, xs)


def _inner(first, second, held):
    first.append(held)
    return second[0]


def by_one_object_twice_returned(xs):
    made = []
    _inner(made, made, xs).pop()


def _bury(xs, n):
    return xs if not n else [_bury(xs, n - 1)]


def by_recursion(xs):
    _bury(xs, 2)[0][0].pop()


def _turn(a, b, c, n):
    return _turn(b, c, a, n - 1) if n else a.pop()


def by_rotation(xs):
    _turn([1], [1], xs, 2)


def _dig(a):
    a[0][0][0][0][0][0][0][0][0].pop()


def by_depth(xs):
    _dig([[[[[[[[[xs]]]]]]]]])


def _default(out=SHARED):
    out.append(1)


def by_default():
    _default()


def _shared():
    return TABLE["k"]


def by_returned_global():
    _shared().pop()


@functools.cache
def _cached():
    return [1, 2, 3]


KEPT = _cached()


def by_cached_result():
    _cached().pop()


def _keys(mapping):
    for key in mapping:
        key.held = 0


def by_keys_in_a_callee(box):
    _keys({box: 1})


def _sliced(items):
    items[:][0].pop()


def by_slice_in_a_callee(xs):
    _sliced((xs,))


def _subscript(items):
    items[:1][0] = 0


def by_view_in_a_callee(data):
    _subscript(memoryview(data))


def _by_attribute(held):
    held.left.pop()


def by_field_in_a_callee(xs):
    _by_attribute(Pair(xs, 1))
