default_scope = "mmpose"
