"""The `tipline` command. Each subcommand is the `command` of a lazily loaded module in `webapp.commands`."""

from importlib import import_module
from typing import Any

import click

from inference.common.errors import UserError

DATABASE_COMMANDS = {
    "serve": "Start the web server and the workers.",
    "worker": "Run one worker by itself.",
    "tutor": "Run the live tutor by itself.",
    "user": "Add people to projects, and set passwords.",
    "token": "Print a new API token for a user.",
    "import": "Import films, reports and annotations into a project.",
    "export": "Write a project's reads in a standard format.",
    "preannotate": "Pre-annotate a project's cases and order its queue.",
    "train": "Train a model on a project's approved reads.",
    "evaluate": "Score a project's model on held-out patients.",
    "erase": "Erase a patient from every project.",
    "backup": "Write the database, files and keys to one file.",
    "restore": "Fill an empty installation from a backup.",
    "check": "Verify the configuration and every stored checksum.",
    "pacs": "Search a PACS, pull films from it and send reads to it.",
}
STANDALONE_COMMANDS = {
    "inspect": "Describe image files without importing them.",
    "predict": "Find lines and tubes on films, veins in clips and steps in recordings.",
    "read-reports": "Find tubes and lines in report text.",
    "replay": "Play a recording as an OpenIGTLink server.",
}


class LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*DATABASE_COMMANDS, *STANDALONE_COMMANDS]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list((DATABASE_COMMANDS | STANDALONE_COMMANDS).items()))

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] in DATABASE_COMMANDS:
            boot = import_module("webapp.boot")
            # `--help` must neither migrate the database nor require one.
            if "--help" in args:
                boot.start_django()
            else:
                boot.open_database(check_key=args[0] != "restore")
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in DATABASE_COMMANDS | STANDALONE_COMMANDS:
            return None
        module_name = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command: click.Command = import_module(f"webapp.commands.{module_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=LazyCommandGroup)
@click.version_option(package_name="tipline")
def main() -> None:
    """Annotate lines and tubes on chest films, and retrain the models that find them.

    TIPLINE_DATA names the directory that holds all state.
    """
