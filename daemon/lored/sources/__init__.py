"""Bulk formats that memories come from."""
