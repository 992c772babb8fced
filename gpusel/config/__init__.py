"""Settings groups. They import no numerical library, so that the command starts quickly."""
