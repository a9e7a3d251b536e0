"""Train a spoof detector and measure its error.

examples:
  umg train                                     one experiment on simulated prints
  umg train -m 'fold=range(12)' generator=none,umg    every fold and both arms, then their table
  umg train data=folder data.root=DIR           your own images, with the paper's settings
  umg train data=livdet data.root=DIR experiment=table4

keys:
  fold                       the held-out material: an index, a name or "each"
  sensor, target_sensor      a name or "each"; sensor=all pools them
  alpha, lambda_c, lambda_s  as in the paper's Algorithm 1
  seed, split_seed           for training, and for the split
  init_from                  a run whose detector is fine-tuned
  output_dir, cache_dir
  detector                   also takes any timm backbone, or module.Class
  hydra/launcher             joblib (a job on each GPU) or slurm; see hydra.launcher.* in the docs

Repeat a command to resume it.
"""

import sys

from umg.cli.arguments import parse_request

GROUPS = [
    *("data", "protocol", "recipe", "generator", "detector", "patches", "augment"),
    *("logger", "trainer", "experiment", "arm", "task"),
]


def main(arguments: list[str]) -> int:
    request = parse_request("train", __doc__, GROUPS, arguments)
    from umg.cli.composing import compose_jobs, show

    composed, multirun = compose_jobs("train", request)
    if request.show_config:
        return show(composed)
    from umg.cli.launching import Launcher
    from umg.cli.planning import plan
    from umg.experiment.sweep import run_alone, run_sweep

    launcher = Launcher.of(request)
    jobs, sweep = plan(composed, multirun, launcher)
    if sweep is None:
        print(f"\n{run_alone(jobs[0])}\nRun: {jobs[0].run.path}")
        return 0
    tables, failures = run_sweep(jobs, sweep, launcher)
    print(f"\n{tables}\nSweep: {sweep}", flush=True)
    for failure in failures:
        print(f"error: {failure}", file=sys.stderr)
    return 1 if failures else 0
