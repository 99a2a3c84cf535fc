"""The runner's catalogue as an asv suite, to follow fastops' own times from commit to commit."""
