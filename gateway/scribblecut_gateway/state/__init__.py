"""The gateway's side of the ledger: jobs, uploads, sessions and batches."""
