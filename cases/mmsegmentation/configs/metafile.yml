Models:
  - Name: pspnet-r50-ade20k
    Config: configs/pspnet-r50-ade20k.py
    Results:
      - Task: Semantic Segmentation
