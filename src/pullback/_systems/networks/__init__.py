"""Recurrent networks and their weight matrices."""
