default_scope = "mmpretrain"
