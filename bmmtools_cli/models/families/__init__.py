"""What related models share."""
