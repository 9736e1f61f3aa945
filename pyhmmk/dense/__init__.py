"""One HMM that may end in any state, on the dense trellis: the work behind `pyhmmk.HMM`."""
