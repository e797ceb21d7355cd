"""Video files and H.264 or H.265 streams, through FFmpeg."""
