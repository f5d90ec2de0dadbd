"""Measures a compiled graph beside eager: its time, its kernels and its memory."""
