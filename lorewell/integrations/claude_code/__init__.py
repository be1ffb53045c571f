"""Memory for Claude Code, through its hooks.

A hook runs before every prompt, so it imports little: `hook` notes the session in a folder and asks
a server for memories. All that is slow is left to `worker`, which it starts in the background.
"""
