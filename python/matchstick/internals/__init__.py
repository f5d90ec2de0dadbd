"""Uses of PyTorch's private names, by job. When a release moves one, this is the package to change."""
