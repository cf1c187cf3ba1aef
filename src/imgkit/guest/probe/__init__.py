"""Gathers facts about an image, and passes no verdict. It is put into a container, and is no part of the image.

A gatherer is a function that returns a NamedTuple or a TypedDict, which is that fact's only definition: the host decodes it by its
annotations. They are no dataclasses, since every request's process would pay for importing those.
"""
