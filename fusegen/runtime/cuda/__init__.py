"""Kernels on a GPU: arrays in and out through DLPack or the CUDA array interface."""
