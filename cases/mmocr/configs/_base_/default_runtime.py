default_scope = "mmocr"
