"""One short file a command. Each imports numpy and pyarrow only once it runs, so that help is instant."""
