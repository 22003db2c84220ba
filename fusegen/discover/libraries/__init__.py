"""Read the models of transformers, timm, torchvision and Ultralytics, without those libraries."""
