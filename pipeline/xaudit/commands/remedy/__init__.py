"""`xaudit remedy`: tries the fixes for a run's findings. Start at `steps`."""
