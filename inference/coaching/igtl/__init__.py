"""OpenIGTLink client, replay server and stream synchronisation."""
