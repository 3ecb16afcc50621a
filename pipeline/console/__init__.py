"""What a user sees while waiting: progress, numbers as text, Ctrl-C and exit statuses."""
