"""Configs: their keys, their defaults, and the way from what a user wrote to a whole one."""
