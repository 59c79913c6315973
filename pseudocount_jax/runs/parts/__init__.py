"""What a run is made of: its environment, agent, network and bonus, ours or the user's."""
