"""What a config and a run hold, apart from what each explainer and check adds."""
