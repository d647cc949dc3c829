"""Hypothesis profiles: `quick` is the default, and `--hypothesis-profile=long` is run by hand."""

from hypothesis import HealthCheck, Phase, settings

_untimed = settings(
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
    phases=set(Phase) - {Phase.explain},  # It traces each line of the tracer, which takes minutes.
)
settings.register_profile(
    "quick", _untimed, max_examples=100, stateful_step_count=20, derandomize=True, database=None
)
settings.register_profile(
    "long", _untimed, max_examples=5000, stateful_step_count=40, derandomize=False, print_blob=True
)


def pytest_configure(config):
    settings.load_profile(config.getoption("--hypothesis-profile") or "quick")
