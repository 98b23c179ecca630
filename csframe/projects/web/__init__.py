"""The labeling pages: a Flask application over a project, served by waitress."""
