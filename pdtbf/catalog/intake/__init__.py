"""How shops get in front of a reviewer: applications, detection and discovery."""
