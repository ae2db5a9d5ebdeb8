"""Records in SQL, and blobs."""
