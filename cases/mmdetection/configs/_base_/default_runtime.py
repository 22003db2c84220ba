default_scope = "mmdet"
