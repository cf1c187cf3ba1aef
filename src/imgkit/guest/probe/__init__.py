"""Gathers facts about an image, and passes no verdict. It is put into a container, and is no part of the image.

A gatherer's return type is that fact's only definition: the host decodes it by its annotations. Facts are named
tuples and typed dictionaries, since every request's process would pay for importing dataclasses.
"""
