"""What building PyTorch means: its stages, its environment, the gate and the extras."""
