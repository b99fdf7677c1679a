"""What is measured of a take: jumps, true rate, floor, contacts and what can be trusted. Needs numpy only."""
