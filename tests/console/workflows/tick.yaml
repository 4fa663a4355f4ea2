document: {dsl: '1.0.3', namespace: test, name: tick, version: '1.0.0'}
schedule: {every: PT5S}
do:
  - tock: {set: {}}
