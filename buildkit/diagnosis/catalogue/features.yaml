# What the gate finds besides CUPTI. output.yaml describes the form.
configure:
  feature-lost:
    summary: CMake turned off a feature that the recipe turns on.
    fix:
      - Install the library that it needs, with its headers, or add it to container.packages.
      - To build without it, add --set {setting}.
