"""Load what the user names as a subject, hold its promises, and bind its parameters to roles."""
