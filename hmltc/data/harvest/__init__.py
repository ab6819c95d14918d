"""Harvesting a repository by OAI-PMH, into a folder that holds each of its records once."""
