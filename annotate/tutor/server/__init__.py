"""The tutor process: WebSocket server, OpenIGTLink clients and the recogniser."""
