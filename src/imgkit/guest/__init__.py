"""Code that runs inside images: standard library only, Python 3.8 and later.

Imports within the package are relative, because in an image it is called `imgkit_guest`.
"""
