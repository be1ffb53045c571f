"""Reads and changes notes, for mem0's API."""
