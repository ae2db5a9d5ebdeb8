"""Fast apply: how many sketches merge without a model, and what a draft saves when one is needed."""
