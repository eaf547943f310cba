"""What every port reads and writes: the entity table, the messages of one pass, and the physics."""
