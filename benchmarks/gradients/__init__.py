"""The time and memory of gradients: of single operations, and of whole programs beside PyTorch."""
