"""The standard tables of a validation. They describe the model, and raise no finding."""
