"""An experiment from the paper of each bonus, beside what must fail there."""
