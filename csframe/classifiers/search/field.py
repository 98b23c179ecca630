"""The former home of `default_backends`."""

from csframe.classifiers.search.space import default_backends

__all__ = ["default_backends"]
