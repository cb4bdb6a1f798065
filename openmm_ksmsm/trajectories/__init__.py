"""Reading trajectories as people have them: any format, any number of files, on this machine or a cluster."""
