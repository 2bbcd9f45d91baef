"""Live coaching of a central line attempt: the checklist, the attempt's log files and OpenIGTLink."""
