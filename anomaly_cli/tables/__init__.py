"""CSV bytes to blocks of rows, and scored blocks back to bytes."""
