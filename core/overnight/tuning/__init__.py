"""Training a LoRA adapter. It runs as a process of its own, since only it needs PyTorch, and imports none of the rest."""
