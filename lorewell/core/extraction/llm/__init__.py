"""What an LLM is asked, and the checks that its answers must pass. No I/O."""
