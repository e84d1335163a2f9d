"""Reading and rewriting wheels and installs. Nothing here runs their code."""
