"""What `study check` and the GPU tests run: a device against the CPU, and its speed."""
