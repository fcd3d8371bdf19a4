"""What an operator is: its declaration, its information file, and the built-in ones."""
