"""What the server, the console and the agent tools take and return."""
