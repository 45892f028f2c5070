"""Reading tables as vendors and spreadsheets save them."""
