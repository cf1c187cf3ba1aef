"""Reads any image from outside: its layers stream past once, and what is kept of them serves as its files."""
