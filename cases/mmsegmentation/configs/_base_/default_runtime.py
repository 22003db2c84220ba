default_scope = "mmseg"
