"""basic-pitch (Bittner et al., ICASSP 2022): its published weights, on a torch network and a linear-time decoder."""
