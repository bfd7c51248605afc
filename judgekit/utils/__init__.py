"""What any program needs: files, tables, YAML, templates, text and concurrency."""
