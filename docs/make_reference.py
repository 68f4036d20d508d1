"""Print docs/commands.md from the program's own help."""

from typer.main import get_command

from catbench.cli.app import build_app


def reference() -> str:
    group = get_command(build_app())
    root = group.make_context("catbench", [], resilient_parsing=True)
    lines = ["# Commands", "", "Generated from the program by `make reference`."]
    options = {}
    for name, command in group.commands.items():
        context = command.make_context(name, [], parent=root, resilient_parsing=True)
        usage = " ".join(command.collect_usage_pieces(context))
        lines += ["", f"## {name}", "", f"`catbench {name} {usage}`", "", command.help.strip(), ""]
        own, shared = [], []
        for parameter in command.params:
            if (record := parameter.get_help_record(context)) is None:
                continue
            row = "| `{}` | {} |".format(*(text.replace(" <str>", "").replace("|", "\\|") for text in record))
            if panel := getattr(parameter, "rich_help_panel", None):
                options.setdefault(panel, {})[parameter.name] = row
                shared.append(f"`{parameter.opts[0]}`")
            else:
                own.append(row)
        lines += ["| Argument or option | Meaning |", "|---|---|", *own]
        lines += ["", f"[Shared options](#shared-options): {', '.join(shared)}."] * bool(shared)
    lines += ["", "## Shared options"]
    for panel, rows in options.items():
        lines += ["", f"### {panel}", "", "| Option | Meaning |", "|---|---|", *rows.values()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
