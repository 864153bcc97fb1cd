"""From a command line to a module, its data and a Trainer."""
