"""How well predicted topics agree with the labels that people gave."""
