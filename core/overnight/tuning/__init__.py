"""Training a LoRA adapter, in a process of its own. Only it needs PyTorch, and it needs nothing else of ours."""
