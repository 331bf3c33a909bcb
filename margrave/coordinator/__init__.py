"""Jobs, programs and their rounds."""
