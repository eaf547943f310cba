"""Speech: the audio in Signal PDUs, the codecs that shrink it, and who gets which when a line is short."""
