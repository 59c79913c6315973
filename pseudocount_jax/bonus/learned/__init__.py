"""The bonuses that rest on a learnt or random embedding, and the parts that they share."""
