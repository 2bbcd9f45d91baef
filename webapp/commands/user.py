"""The `tipline user` commands."""

import sys

import click
from django.conf import settings
from django.db import transaction

from annotate.accounts import services
from annotate.accounts.models import User
from annotate.dashboard.services import change_role
from annotate.projects.models import Role
from annotate.projects.services import find_project

password_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input."
)


@click.group("user")
def command() -> None:
    """Add people to projects, and set passwords."""


@command.command("add")
@click.argument("name")
@click.option("--project", "slug", required=True, metavar="SLUG")
@click.option("--role", required=True, type=click.Choice(Role, case_sensitive=False))
@password_option
def add_user(name: str, slug: str, role: Role, password_stdin: bool) -> None:
    """Give NAME a role in a project, and make the user if there is none."""
    project, password = find_project(slug), _read_password(password_stdin)
    with transaction.atomic():
        user = User.objects.filter(username=name).first() or services.create_user(name=name)
        if password is not None:
            services.set_password(user=user, password=password)
        change_role(project=project, user=user, role=role)
    click.echo(f"{name} has the {role.label.lower()} role in {project.slug}.")
    if not (user.has_usable_password() or user.requires_sso):
        _print_password_link(user)


@command.command("password")
@click.argument("name")
@password_option
@click.option("--unlink", is_flag=True, help="First unlink NAME's single sign-on account.")
@transaction.atomic
def set_user_password(name: str, password_stdin: bool, unlink: bool) -> None:
    """Set NAME's password, or print a link where they can choose one."""
    user = services.find_user(name)
    if unlink:
        services.unlink_sso(user=user)
    if (password := _read_password(password_stdin)) is None:
        _print_password_link(user)
    else:
        services.set_password(user=user, password=password)


def _read_password(from_stdin: bool) -> str | None:
    return sys.stdin.readline().rstrip("\r\n") if from_stdin else None


def _print_password_link(user: User) -> None:
    last_address = settings.ADDRESS_FILE.read_text() if settings.ADDRESS_FILE.exists() else ""
    server_url = settings.PUBLIC_URL or last_address or "http://127.0.0.1:8000"
    click.echo(f"They choose a password at {server_url}{services.build_password_link(user)}")
