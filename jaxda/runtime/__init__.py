"""What surrounds a program: other processes, progress bars, plug-ins and the cache."""
