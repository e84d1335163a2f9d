"""The build record, building again from it, the bill of materials and the report."""
