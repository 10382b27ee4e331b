"""What explainers and checks share: the model under audit, and how to declare work on it."""
