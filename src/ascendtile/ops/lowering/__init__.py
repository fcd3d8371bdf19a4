"""What the ops lower with: views of buffers, and the instructions that cover a view of any shape."""
