# Cython looks for `fastops.capi` on sys.path, where an editable install is not. This finds it from get_include().
include "../__init__.pxd"
