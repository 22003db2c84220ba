Models:
  - Name: crnn
    Config: configs/crnn.py
    Results:
      - Task: Text Recognition
  - Name: dbnet-r18
    Config: configs/dbnet-r18.py
    Results:
      - Task: Text Detection
