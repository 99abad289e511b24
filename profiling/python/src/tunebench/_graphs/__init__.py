"""CUDA graphs that are captured without the compiler."""
