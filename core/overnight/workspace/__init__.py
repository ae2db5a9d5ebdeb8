"""A repository on its way into and out of sandboxes."""
