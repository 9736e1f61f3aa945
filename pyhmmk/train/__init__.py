"""Estimating parameters. The modules here serve every method; each folder is one."""
