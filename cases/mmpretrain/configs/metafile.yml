Models:
  - Name: resnet50
    Config: configs/resnet50.py
    Results:
      - Task: Image Classification
  - Name: resnet50-pillow
    Config: configs/resnet50-pillow.py
    Results:
      - Task: Image Classification
  - Name: swin-tiny
    Config: configs/swin-tiny.py
    Results:
      - Task: Image Classification
