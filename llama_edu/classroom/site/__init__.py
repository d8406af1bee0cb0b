"""The course as a web site, which Sphinx builds from the stored notebooks."""
