"""Market data: symbols, the trading clock, snapshots, rankings, datasets and factors."""
