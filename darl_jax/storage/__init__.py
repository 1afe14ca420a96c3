"""Run directories, checkpoints, migrations, trackers and multi-host coordination."""
