"""Train an inlining policy for jit, and compare it with the fixed ones.

An episode compiles one function with random decisions and calls it. Its final reward is minus
the logarithm of the CPU time for compiling and for the warm calls. The policy learns from the
log alone how much inlining adds to the reward, and inlines where that is positive.
"""

import argparse
import importlib.util
import itertools
import json
import math
import random
import statistics
import sys
import time
import warnings
from pathlib import Path

import sideeffect
from sideeffect.advisor import (
    FEATURES,
    Decision,
    DevelopmentAdvisor,
    HeuristicAdvisor,
    OnnxRunner,
    TensorSpec,
    TrainingLogger,
    inlining_columns,
    read_log,
)

try:
    import numpy as np
    import onnx
    from sklearn.linear_model import Ridge
except ImportError as error:
    sys.exit(f"training needs {error.name}: pip install '.[train]'")

OUTPUTS = {
    "inlining_decision": TensorSpec("decision", "int64_t"),
    "advantage": TensorSpec("advantage", "float"),
}


class Fixed:
    def __init__(self, inline):
        self.decision = Decision(inline)

    def advise(self, site):
        return self.decision


class Explorer:
    """A model that tosses one coin for each callee, so that an episode tries one whole plan."""

    extra_outputs = ()

    def __init__(self, generator):
        self.generator, self.plan = generator, {}

    def run(self, features):
        callee = features["callee_size"], features["depth"]
        return self.plan.setdefault(callee, self.generator.random() < 0.5), ()


class PythonTask:
    """Functions without arrays, under jit with no backend."""

    calls, repeats = 300, 3

    def __init__(self):
        self.workloads = importlib.import_module("inliner_workloads")

    def cost(self, fn, advisor):
        """CPU seconds to compile `fn` and make all the calls."""
        state = self.workloads.State()
        start = time.process_time()
        compiled = sideeffect.Tracer(advisor=advisor).jit(fn)
        for i in range(self.calls):
            compiled(state, i)
        return max(time.process_time() - start, 1e-6)


class JaxTask:
    """JAX steps. The first calls take every branch, and the next ones stand for all the rest."""

    calls, repeats = 2000, 2
    first, warm = 20, 60

    def __init__(self):
        self.jax = importlib.import_module("jax")
        self.workloads = importlib.import_module("inliner_jax_steps")

    def cost(self, fn, advisor):
        """CPU seconds to compile `fn` and make all the calls."""
        self.jax.clear_caches()  # An eager operation is compiled too, and must not come free.
        state = self.workloads.State()
        compiled = sideeffect.Tracer(advisor=advisor).jit(fn, backend="jax")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "most of the array work")
            first = self.seconds(compiled, state, range(self.first))
            warm = self.seconds(compiled, state, range(self.first, self.first + self.warm))
        return first + warm * (self.calls - self.first) / self.warm

    def seconds(self, step, state, numbers):
        start = time.process_time()
        for i in numbers:
            self.jax.block_until_ready(step(state, i))
        return time.process_time() - start


TASKS = {"jax": JaxTask, "none": PythonTask}


def explore(task, out, seconds, seed):
    logger = TrainingLogger(
        inlining_columns(failures=True), TensorSpec("reward", "float"), final=True
    )
    generator = random.Random(seed)
    deadline = time.process_time() + seconds
    for fn in task.workloads.TRAINING:
        task.cost(fn, Fixed(True))  # Lowering happens once, and would count against an episode.
    for number in itertools.count():
        for fn in task.workloads.TRAINING:
            logger.start_context(f"{fn.__name__}/{number}")
            spent = task.cost(fn, DevelopmentAdvisor(model=Explorer(generator), logger=logger))
            # Rounded to what the text log can hold, so that the two logs agree exactly.
            logger.log_final_reward(round(-math.log(spent), 4))
        if number > 0 and time.process_time() > deadline:
            break
    logger.write_stream(out / "train.log")
    logger.write_text(out / "train.textproto")


def train(log):
    """Fit the advantage of inlining as a linear function of the features' logarithms.

    As decisions were fair coins, the reward above the function's average, signed by the
    decision, estimates half of that advantage. Each episode has the same total weight.
    """
    episodes = read_log(log)
    rewards = {}
    for context, columns in episodes.items():
        rewards.setdefault(context.split("/")[0], []).append(columns["reward"][-1][0])
    inputs, targets, weights = [], [], []
    for context, columns in episodes.items():
        gain = columns["reward"][-1][0] - statistics.fmean(rewards[context.split("/")[0]])
        signs = 2 * np.ravel(columns["inlining_decision"]) - 1
        inputs.append(np.log1p(np.hstack([columns[name] for name in FEATURES])))
        targets.append(2 * gain * signs)
        weights.append(np.full(len(signs), 1 / len(signs)))
    print(f"Trained on {sum(map(len, targets))} decisions from {len(episodes)} episodes.")
    return Ridge().fit(np.vstack(inputs), np.hstack(targets), np.hstack(weights))


def save(policy, out):
    names = [f"action_{name}" for name in FEATURES]
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        policy ({", ".join(f"int64[1] {name}" for name in names)})
            => (int64[1] decision, float[1] advantage)
        {{
            counts = Concat<axis = 0>({", ".join(names)})
            floats = Cast<to = {onnx.TensorProto.FLOAT}>(counts)
            shifted = Add(floats, one)
            logarithms = Log(shifted)
            product = MatMul(logarithms, weights)
            advantage = Add(product, bias)
            positive = Greater(advantage, zero)
            decision = Cast<to = {onnx.TensorProto.INT64}>(positive)
        }}""")
    constants = {"zero": 0, "one": 1, "weights": policy.coef_[:, None], "bias": policy.intercept_}
    for name, value in constants.items():
        array = np.array(value, np.float32, ndmin=1)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, out / "model.onnx")
    entries = [{"logging_name": k, "tensor_spec": spec.to_json()} for k, spec in OUTPUTS.items()]
    (out / "output_spec.json").write_text(json.dumps(entries, indent=2) + "\n")


def compare(task, out):
    advisors = {
        "heuristic": HeuristicAdvisor(),
        "always": Fixed(True),
        "never": Fixed(False),
        "model": DevelopmentAdvisor(model=OnnxRunner(out)),
    }
    rows = {}
    for fn in task.workloads.HELD_OUT:
        rounds = [[task.cost(fn, each) for each in advisors.values()] for _ in range(task.repeats)]
        best = np.min(rounds, axis=0)
        rows[fn.__name__] = best / best[0]
    rows["geometric mean"] = np.exp(np.log([*rows.values()]).mean(axis=0))
    print(
        f"CPU time to compile and make {task.calls} calls, over the heuristic's (lower is better):"
    )
    print(f"{'held-out function':20}" + "".join(f"{name:>11}" for name in advisors))
    for name, ratios in rows.items():
        print(f"{name:20}" + "".join(f"{ratio:11.2f}" for ratio in ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="the folder for the logs and the model")
    parser.add_argument("--seconds", type=float, default=20, help="CPU time to explore for")
    parser.add_argument("--seed", type=int, default=0)
    has_jax = importlib.util.find_spec("jax") is not None
    parser.add_argument(
        "--backend",
        choices=TASKS,
        default="jax" if has_jax else "none",
        help="the backend to train for (default: jax, where it is installed)",
    )
    options = parser.parse_args()
    if options.backend == "jax" and not has_jax:
        parser.error("--backend jax needs JAX: pip install '.[train,jax]'")
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {options.out}: {error.strerror}")
    print(f"Training for --backend {options.backend}.", flush=True)
    task = TASKS[options.backend]()
    explore(task, options.out, options.seconds, options.seed)
    save(train(options.out / "train.log"), options.out)
    compare(task, options.out)


if __name__ == "__main__":
    main()
