"""The MMDeploy SDK: tags, the routes into it, and exported models."""
