"""The environment, and the table of terms that defines its task."""
