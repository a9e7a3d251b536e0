"""Create a W&B workspace with umg's results, curves and sample patches."""

import argparse
import importlib.util
import os

from umg.errors import UmgError, describe


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="umg dashboard", description=__doc__)
    parser.add_argument("--entity", help="the W&B user or team; by default your own")
    parser.add_argument("--project", default=os.environ.get("WANDB_PROJECT", "umg"))
    parsed = parser.parse_args(arguments)
    if importlib.util.find_spec("wandb_workspaces") is None:
        raise UmgError("This needs an extra: run pip install '.[dashboard]' in the umg checkout.")
    import wandb

    from umg.runs.dashboard import build_dashboard

    if not wandb.login(prompt=False, verify=False):
        raise UmgError("A dashboard lives in your W&B account: run wandb login first.")
    try:
        entity = parsed.entity or str(wandb.Api().default_entity)
        print(build_dashboard(entity, parsed.project).save().url)
    except Exception as error:  # the client's errors share no base class
        raise UmgError(
            f"W&B did not save the dashboard ({describe(error)}): "
            "check --entity and --project, and log a run there first."
        ) from error
    return 0
