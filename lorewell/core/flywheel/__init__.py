"""The rules for learning from feedback: verdicts, corrections, procedures and ranker refits."""
