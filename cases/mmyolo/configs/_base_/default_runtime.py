default_scope = "mmyolo"
