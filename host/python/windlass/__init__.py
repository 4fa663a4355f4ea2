"""Durable workflows for Python applications."""
