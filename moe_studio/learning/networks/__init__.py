"""Network architectures, output functions and gates."""
