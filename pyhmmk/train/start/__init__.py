"""First estimates."""
