"""The `tipline token` command."""

import click

from annotate.accounts import services


@click.command("token")
@click.argument("name")
@click.option(
    "--days",
    type=click.IntRange(1, services.MAX_TOKEN_DAYS),
    default=services.DEFAULT_TOKEN_DAYS,
    show_default=True,
)
@click.option("--revoke", is_flag=True, help="End all of this user's tokens instead.")
def command(name: str, days: int, revoke: bool) -> None:
    """Print a new API token for the user NAME. Earlier ones keep working."""
    user = services.find_user(name)
    if revoke:
        for token in user.tokens.all():
            services.revoke_token(token=token)
    else:
        click.echo(services.issue_token(user=user, days=days))
