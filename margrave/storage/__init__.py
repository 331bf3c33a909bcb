"""The ledger, blobs, readers and the model file."""
