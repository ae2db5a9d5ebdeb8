"""The models that search uses: embedders, and rerankers."""
