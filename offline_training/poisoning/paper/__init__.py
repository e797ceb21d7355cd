"""The experiments of "Securing Traffic Sign Recognition Systems in Autonomous Vehicles"."""
