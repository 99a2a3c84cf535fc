TABLE: object
VERSION: int
