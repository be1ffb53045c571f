"""The flywheel: learning from feedback, refitting rankers and writing training data."""
