# The combine engine's scenarios.
