"""Tools that check, time, count and explain a kernel. They return results and print nothing."""
