"""The ledger, the mechanisms, and what is learned through them about a table's columns."""
