"""The Django project: pages, the HTTP API and the operator's commands."""
