"""The folder that `fastops run` puts on the path of new interpreters, for its `sitecustomize`."""
