# An editable install is not on sys.path, where Cython looks. This lets it find fastops.capi in get_include().
include "../__init__.pxd"
