"""How a graph is drawn, on every page that shows one."""
