# The constructors' own defaults.
