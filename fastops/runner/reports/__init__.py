"""Results for people. `tables` decides what is said; `text`, `markdown` and `page` only how it looks."""
