"""One module per model, named as plans name it, whose `MODEL` is the model's class."""
