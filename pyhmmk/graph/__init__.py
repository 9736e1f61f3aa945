"""HMMs and networks of HMMs, compiled to one kind of state graph."""
