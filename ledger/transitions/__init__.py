"""One function for each script that changes a run, in modules named like the scripts' folders."""
