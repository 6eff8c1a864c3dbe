"""SIMD vector types and intrinsics."""
