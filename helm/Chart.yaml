apiVersion: v2
name: overnight
description: Self-hosted coding agents that come back with a pull request and proof that it works.
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
