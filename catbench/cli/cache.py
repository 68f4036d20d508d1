from typing import Annotated, Literal

import typer


def command(
    action: Annotated[Literal["show", "clear"], typer.Argument(help="Show the cache, or delete it.")] = "show",
) -> None:
    """Show or clear the stored results that let a run resume."""
    from catbench.base.text import byte_size, printable
    from catbench.runner.cache import MAX_BYTES, cache_files, cache_folder

    files, folder = cache_files(), printable(str(cache_folder()))
    size = byte_size(sum(size for _, size in files))
    if action == "show":
        print(f"{folder} holds {size} of at most {byte_size(MAX_BYTES)}.")
        return
    for path, _ in files:
        path.unlink(missing_ok=True)
    print(f"Cleared {size} from {folder}.")
