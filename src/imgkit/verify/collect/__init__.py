"""Collects facts about an image: from the probe in a container, or else from the image's layers."""
