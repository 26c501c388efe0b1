"""A small beat tracker that ships with the package. It follows changing tempo, and odd bars."""
