"""Writing an index in the forms that catalogues load."""
