"""From live PyTorch modules to models. Importing this does not import PyTorch."""
