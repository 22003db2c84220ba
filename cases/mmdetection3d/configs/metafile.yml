Models:
  - Name: centerpoint
    Config: configs/centerpoint.py
    Results:
      - Task: 3D Object Detection
  - Name: dynamic-second
    Config: configs/dynamic-second.py
    Results:
      - Task: 3D Object Detection
  - Name: part-a2
    Config: configs/part-a2.py
    Results:
      - Task: 3D Object Detection
  - Name: pointpillars
    Config: configs/pointpillars.py
    Results:
      - Task: 3D Object Detection
  - Name: second
    Config: configs/second.py
    Results:
      - Task: 3D Object Detection
