"""Live training attempts. `server` runs in the tutor process, and the rest in the web process."""
