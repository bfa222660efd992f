"""Matrix products, convolutions and attention: how they are lowered, and their schedules."""
