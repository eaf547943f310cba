"""What every package shares: batches, time units, outcomes, the journal and the kernel decorator."""
