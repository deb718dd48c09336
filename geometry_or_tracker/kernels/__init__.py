"""Fused loops, written once in plain Python, that numba compiles for the device of their tensors."""

from .launch import kernel, kernel_device, upload
from .primitives import Array, Span, add, items, lanes, rows, sync

__all__ = ["Array", "Span", "add", "items", "kernel", "kernel_device", "lanes", "rows", "sync", "upload"]
