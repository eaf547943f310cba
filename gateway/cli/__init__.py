"""The verbs. Each imports what is heavy only when it runs, so that the others answer at once."""
