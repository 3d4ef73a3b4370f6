metadata:
  name: scribblecut
  namespace: cvat
  annotations:
    name: Scribblecut
    type: interactor
    version: "2"
    spec: "[]"
    framework: scribblecut
    min_pos_points: "0"
    min_neg_points: "0"
    startswith_box_optional: "true"
    help_message: Click the object or draw a box around it. Right-click what is not of it.
spec:
  description: Segments an object from clicks or a box
  runtime: python:3.12 # the newest that Nuclio has
  handler: main:handler
  eventTimeout: 120s
  triggers:
    http:
      kind: http
      numWorkers: 4
      workerAvailabilityTimeoutMilliseconds: 10000
      attributes:
        maxRequestBodySize: 67108864
