"""Routes for people: signing in, their accounts, members, budgets and the audit log."""
