from .observed import Clusters

__all__ = ["Clusters"]
