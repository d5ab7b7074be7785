"""What decides: the walks on the board, and the network that guides them."""
