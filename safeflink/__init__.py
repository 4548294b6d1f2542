"""PyFlink jobs that survive restarts: no leaked clients, no lost records."""
