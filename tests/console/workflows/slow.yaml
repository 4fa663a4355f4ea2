document: {dsl: '1.0.3', namespace: test, name: slow, version: '1.0.0'}
do:
  - save: {call: persistencePoint}
  - nap: {call: probe.sleep, with: {ms: 600000}}
