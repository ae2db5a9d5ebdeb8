"""Reading exported issues, finding duplicates and owners, and what triage may do. It keeps no records."""
