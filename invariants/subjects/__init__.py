"""From a target to a subject: load it, hold its promises, bind its parameters to roles."""
