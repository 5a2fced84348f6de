"""Tables, networks and matrices from any fit."""
