document: {dsl: '1.0.3', namespace: test, name: crash, version: '1.0.0'}
do:
  - explode: {call: probe.panic}
