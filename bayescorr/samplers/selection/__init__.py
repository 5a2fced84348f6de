"""The step method of the selection prior, and the updates that it is made of."""
