"""What a run can name: agents, bonuses, networks and environments, with their presets."""
