"""The tunnel to each peer: dialling, packets, streams and pacing. It knows nothing of DIS."""
