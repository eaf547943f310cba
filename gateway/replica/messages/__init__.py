"""All that is not entity state: its queues, its records on the streams, and speech."""
