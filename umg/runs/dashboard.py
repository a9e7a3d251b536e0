"""A W&B workspace for umg's runs."""

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

RESULTS = {
    "ace": "ACE",
    "eer": "EER",
    "tdr_0_002": "TDR at FDR 0.2% (threshold from the test lives)",
    "tdr_0_01": "TDR at FDR 1% (threshold from the test lives)",
}
DETECTOR_CURVES = ("train/loss", "train/patch_accuracy", "val/loss", "val/patch_auc")
GENERATOR_CURVES = ("total", "content", "style", "adversarial", "discriminator")
GENERATORS = ("shared", "spoof", "live", "target")


def build_dashboard(entity: str, project: str) -> workspaces.Workspace:
    results = [
        panels.WeavePanelSummaryTable(table_name="results"),
        *(panels.BarPlot(title=title, metrics=[key]) for key, title in RESULTS.items()),
        panels.ScatterPlot(
            title="ACE against alpha", x=panels.Config("alpha"), y=panels.SummaryMetric("ace")
        ),
    ]
    generators = [
        _curves(f"{loss} loss", [f"{name}_generator-loss/{loss}" for name in GENERATORS])
        for loss in GENERATOR_CURVES
    ]
    sections = {
        "Results": results,
        "Detector": [_curves(name, [f"detector-{name}"]) for name in DETECTOR_CURVES],
        "Generators": [*generators, panels.MediaBrowser(media_keys=["synthesis"])],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="umg",
        sections=[
            workspaces.Section(name=name, panels=content, is_open=True)
            for name, content in sections.items()
        ],
    )


def _curves(title: str, keys: list[str]) -> panels.LinePlot:
    return panels.LinePlot(title=title, x="trainer/global_step", y=keys)
