"""What the Docker and Kubernetes back ends share: both start the runner in an image that knows nothing of it."""
