"""Fast solvers for trees of hinges, such as robot arms and insect legs. They put frames on the last axis."""
