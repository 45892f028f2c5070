"""The network, its filters, the bundle, the engines and the rolling scorer."""
