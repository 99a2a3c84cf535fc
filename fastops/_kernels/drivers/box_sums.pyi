"""Has no Python names; drivers cimport it."""
