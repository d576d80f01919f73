"""Tables: reading them, encoding their columns, and writing predictions."""
