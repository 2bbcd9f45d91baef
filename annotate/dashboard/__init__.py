"""Project pages without models of their own: home, settings, members, case list and audit log."""
