"""Working out what an editor means by a text, or by a change to part of a fact."""
