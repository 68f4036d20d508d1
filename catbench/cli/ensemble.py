from catbench.base.options import EnsembleOptions
from catbench.base.settings import Settings
from catbench.cli.options import DataFile, ModelOutput, Oof, with_settings


@with_settings(EnsembleOptions, "target", "format")
def command(
    settings: Settings,
    data: DataFile = None,
    output: ModelOutput = None,
    oof: Oof = None,
) -> None:
    """Combine pipelines into one model, weighted by their out-of-fold predictions.

    Unless --methods, --models or --params name others, it draws on a built-in portfolio of pipelines.
    """
    from catbench.cli.fitting import fit_and_save
    from catbench.cli.output import check_files
    from catbench.commands.ensemble import fit_ensemble

    check_files(settings, output, oof)
    fit_and_save("Ensembling", fit_ensemble, settings, output, oof)
