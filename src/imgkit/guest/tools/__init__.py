"""What steps run during a build.

A Dockerfile carries these modules without their comments and docstrings. Any other change to one, or to a module
that it imports, makes every user build again from the first step that uses it.
"""
