from .probabilities import Web

__all__ = ["Web"]
