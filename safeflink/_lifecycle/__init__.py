"""Opening a function's resources, and closing each exactly once however the task ends."""
