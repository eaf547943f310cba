"""Who is sent what, and in what detail: rules, relevance and aggregates."""
