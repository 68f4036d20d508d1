from catbench.cli.options import EXPERIMENT, Data, ModelOutput, Oof, with_settings
from catbench.settings import Settings


@with_settings(*EXPERIMENT, "methods", "models", "strategy", "time_budget")
def command(
    settings: Settings,
    data: Data = None,
    output: ModelOutput = None,
    oof: Oof = None,
) -> None:
    """Combine pipelines into one model, weighted by their out-of-fold predictions.

    Unless --methods, --models or --params name others, it draws on a built-in portfolio of pipelines.
    """
    from catbench.cli.fitting import fit_and_save
    from catbench.cli.output import check_files
    from catbench.ensembling.run import fit_ensemble

    check_files(settings, output, oof)
    fit_and_save("Ensembling", fit_ensemble, settings, output, oof)
