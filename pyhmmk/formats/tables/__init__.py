"""Tables, manifests, series and columns of tagged text."""
