"""One module or folder for each experiment. Each has an `EXPERIMENT`, and a preset of its name."""
