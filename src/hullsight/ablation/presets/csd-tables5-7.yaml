# The CSD paper's Tables 5, 6 and 7, which share a baseline, and its full model.
view: shore
key_rows: [YOLOv8, CSD-YOLO]
rows:
  YOLOv8: {}
  context-guided C2f: {context_guided: true}
  slim-neck: {slim_neck: true}
  D-LKA: {d_lka: true}
  CSD-YOLO: {context_guided: true, slim_neck: true, d_lka: true}
