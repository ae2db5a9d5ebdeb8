"""What a sweep finds and chooses: analysers, SARIF, identities, the caps and the split. It keeps no records."""
