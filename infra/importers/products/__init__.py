"""Readers for other products' exports: ChatGPT, mem0 and OpenAI-style message lists."""
