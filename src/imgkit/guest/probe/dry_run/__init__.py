"""Runs the application's own code where a start does not reach: its handlers, and a job past its arguments.

Requests and arguments are a placeholder. A statement that fails is noted and passed over, and what it would have
assigned becomes the placeholder too. So all that does not depend on the input really runs: lazy imports, the loading
of a model, the lookup of a time zone. The technique is known as forced execution. As in concolic testing, a
placeholder may carry a sample, with which libraries are called.
"""
