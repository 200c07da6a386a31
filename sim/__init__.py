"""The world: roads, cars, cameras and the driving loop. It knows nothing of learning."""
