"""The denoising pipeline: layout, tiles, the K-SVD stage and the refinement."""
