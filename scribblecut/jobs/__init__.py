"""The ledger of jobs and the queue that delivers their ids, shared by gateway and worker."""
