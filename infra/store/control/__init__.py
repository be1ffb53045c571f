"""The tables of the control database, which belong to no one user."""
