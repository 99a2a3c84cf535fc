"""The one micro-kernel of `quantized` that is compiled for each variant as well."""
