"""Facts about the machine that builds: toolkit, CUPTI, compilers, GPU, memory and mirrors."""
