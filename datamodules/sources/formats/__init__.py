"""Label formats. Each parser turns a file's content into annotations, and knows nothing of images or tasks."""
