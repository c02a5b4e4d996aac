"""What an eval's scores come to, with their noise."""
