"""The schema and all queries. Each function takes a connection, so the caller controls the transaction."""
